#include "device.hpp"

#include <fmt/ranges.h>

#include <kpconv/error.hpp>

#include "messages.hpp"
#include "outputs.hpp"

namespace kpconv::cli {

Context open_context(const DeviceArguments& device) {
  ContextOptions options;
  options.device = device.name;
  options.threads = device.threads;
  options.precision = device.precision == "fast" ? Precision::fast : Precision::standard;
  options.on_warning = [](const std::string& message) { say("kpconv: warning: {}", message); };
  options.on_progress = [](std::int64_t done, std::int64_t total) {
    show_progress(done, total);
    return !interrupted();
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
  std::vector<std::string> described;
  for (const DeviceInfo& used : context.labelling_devices())
    described.push_back(used.id + " (" + used.name + ")");
  say("Device: {}, {} CPU thread{}: {}", fmt::join(described, " and "), context.threads(),
      context.threads() == 1 ? "" : "s", context.device_reason());
  return context;
}

}  // namespace kpconv::cli
