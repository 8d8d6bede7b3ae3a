#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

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

/// Whether work for this device can be queued on the stream. A default stream suits any device.
bool stream_belongs_to(cudaStream_t stream, int device);

}  // namespace kpconv::cuda
