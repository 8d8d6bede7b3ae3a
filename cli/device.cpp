#include "device.hpp"

#include <fmt/ranges.h>

#include <chrono>
#include <cmath>

#include "describe.hpp"
#include "messages.hpp"
#include "system.hpp"

namespace kpconv::cli {

namespace {

/// One bar for a job, with the time left at its pace so far.
class JobProgress {
 public:
  bool operator()(std::int64_t done, std::int64_t total) {
    const Clock::time_point now = Clock::now();
    if (done == 0) start_ = now;
    const double seconds = std::chrono::duration<double>(now - start_).count();
    const double left = seconds * static_cast<double>(total - done) / static_cast<double>(done);
    show_progress(done, total, 40,
                  done == 0 ? "estimating the time left" : duration_text(std::ceil(left)) + " left");
    return !interrupted();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace

Context open_context(const DeviceArguments& device) {
  ContextOptions options;
  options.device = device.name;
  options.threads = device.threads;
  options.precision = device.precision == "fast" ? Precision::fast : Precision::standard;
  options.on_warning = [](const std::string& message) { say("kpconv: warning: {}", message); };
  options.on_progress = JobProgress();
  return Context(options);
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
