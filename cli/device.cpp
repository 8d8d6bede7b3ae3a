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

/// For the driver, a context, and the comparison of its kernels.
constexpr double gpu_start_seconds = 0.5;

void announce(const Context& context, const std::string& reason) {
  std::vector<std::string> described;
  for (const DeviceInfo& used : context.labelling_devices())
    described.push_back(used.id + " (" + used.name + ")");
  say("Device: {}, {} CPU thread{}: {}", fmt::join(described, " and "), context.threads(),
      context.threads() == 1 ? "" : "s", reason);
}

}  // namespace

Context open_context(const DeviceArguments& device) {
  ContextOptions options;
  options.device = device.name;
  options.threads = device.threads;
  options.precision = device.precision == "half"   ? Precision::half
                      : device.precision == "fast" ? Precision::fast
                                                   : Precision::standard;
  options.on_warning = [](const std::string& message) { say("kpconv: warning: {}", message); };
  options.on_progress = JobProgress();
  return Context(options);
}

Context open_and_announce(const DeviceArguments& device) {
  Context context = open_context(device);
  announce(context, context.device_reason());
  return context;
}

Context open_and_announce(const DeviceArguments& device, double seconds) {
  if (device.name != "auto") return open_and_announce(device);
  Context cpu = open_context({.name = "cpu", .threads = device.threads});
  if (seconds > gpu_start_seconds * cpu.threads()) return open_and_announce(device);
  announce(cpu, "the job is over before a GPU would have started");
  return cpu;
}

}  // namespace kpconv::cli
