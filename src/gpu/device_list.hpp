#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <kpconv/context.hpp>

#include "core/backend/backend.hpp"
#include "core/system.hpp"
#include "gpu/runtime.hpp"

namespace kpconv::gpu {

/// The one entry of a back end that has no device.
DeviceInfo no_device(std::string backend, std::string problem, std::string advice);

/// A back end's devices. The driver is asked once, and never by a forked child of the process that asked:
/// the driver's threads and locks did not survive the fork.
class DeviceList {
 public:
  using Find = std::vector<DeviceInfo> (*)();

  DeviceList(const char* backend, Find find) : backend_(backend), find_(find) {}

  std::vector<DeviceInfo> entries();

  /// A back end on the runtime that `open_runtime` makes for this entry's id. A failure of the device is
  /// thrown as `device_unavailable`.
  using OpenRuntime = std::function<std::unique_ptr<Runtime>(const std::string& device_id)>;
  std::unique_ptr<Backend> open(int index, const ContextOptions& options, const OpenRuntime& open_runtime);

 private:
  const char* backend_;
  Find find_;
  ForkWatch since_first_use_;
  std::once_flag asked_;
  std::atomic<bool> answered_{false};
  std::vector<DeviceInfo> found_;
};

}  // namespace kpconv::gpu
