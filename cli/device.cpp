#include "device.hpp"

#include <kpconv/error.hpp>

#include "messages.hpp"

namespace kpconv::cli {

Context open_context(const DeviceArguments& device) {
  ContextOptions options;
  options.device = device.name;
  options.threads = device.threads;
  options.on_warning = [](const std::string& message) { say("kpconv: warning: {}", message); };
  options.on_progress = [](std::int64_t done, std::int64_t total) {
    show_progress(done, total);
    return true;
  };
  try {
    return Context(options);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::invalid_argument) throw WrongCall(error.what());
    throw;
  }
}

Context open_and_announce(const DeviceArguments& device) {
  Context context = open_context(device);
  say("Device: {} ({}), {} CPU thread{}: {}", context.device().id, context.device().name, context.threads(),
      context.threads() == 1 ? "" : "s", context.device_reason());
  return context;
}

}  // namespace kpconv::cli
