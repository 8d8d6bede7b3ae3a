#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <exception>
#include <memory>
#include <type_traits>

#include "cuda/status.hpp"

namespace kpconv::cuda {

/// Makes a device current on this thread, and afterwards puts back the driver's context that was current, or
/// none. Going back with `cudaSetDevice` would open GPU 0 for a thread that had never used one.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  explicit DeviceScope(CUcontext previous) : previous_(previous) {}

  CUcontext previous_;
};

/// For destructors, which cannot report that the device is lost or the driver has shut down.
template <class Action>
void clean_up_on(int device, const Action& action) noexcept {
  try {
    const DeviceScope scope(device);
    check(action(), "clean up");
  } catch (const std::exception&) {
    return;
  }
}

template <auto Destroy>
struct DestroyOn {
  int device = 0;

  template <class Handle>
  void operator()(Handle handle) const {
    clean_up_on(device, [&] { return Destroy(handle); });
  }
};

/// A stream, event or block, and the device that it is destroyed on.
template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, DestroyOn<Destroy>>;

/// The stream's device must be current.
bool is_capturing(cudaStream_t stream);

int device_attribute(int device, cudaDeviceAttr attribute);

/// Whether work for this device can be queued on the stream. A default stream suits any device.
bool stream_belongs_to(cudaStream_t stream, int device);

}  // namespace kpconv::cuda
