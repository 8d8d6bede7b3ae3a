#include "gpu/device_list.hpp"

#include <utility>

#include "core/fail.hpp"
#include "gpu/gpu_backend.hpp"

namespace kpconv::gpu {

DeviceInfo no_device(std::string backend, std::string problem, std::string advice) {
  return {.id = std::move(backend), .problem = std::move(problem), .advice = std::move(advice)};
}

std::vector<DeviceInfo> DeviceList::entries() {
  if (!since_first_use_.forked()) {
    std::call_once(asked_, [this] {
      try {
        found_ = find_();
      } catch (const Error& error) {
        found_ = {no_device(backend_, error.what(), "reinstall the GPU's driver, then restart the machine")};
      }
      answered_ = true;
    });
    return found_;
  }

  const char* problem = "this process was forked after its parent had started the driver";
  const char* advice = "use the CPU here, or start the process afresh (in Python, with the 'spawn' method)";
  if (!answered_) return {no_device(backend_, problem, advice)};
  std::vector<DeviceInfo> inherited = found_;
  for (DeviceInfo& device : inherited) {
    if (!std::exchange(device.usable, false)) continue;
    device.problem = problem;
    device.advice = advice;
  }
  return inherited;
}

std::unique_ptr<Backend> DeviceList::open(int index, const ContextOptions& options,
                                          const OpenRuntime& open_runtime) {
  const DeviceInfo device = entries().at(index);
  if (!device.usable) {
    fail(ErrorCode::device_unavailable, "cannot use {}: {}; {}", device.id, device.problem, device.advice);
  }
  try {
    return std::make_unique<GpuBackend>(open_runtime(device.id), options);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::invalid_argument) throw;
    fail(ErrorCode::device_unavailable, "cannot use {}: {}", device.id, error.what());
  }
}

}  // namespace kpconv::gpu
