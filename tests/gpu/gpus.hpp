#pragma once

#include <functional>

#include "core/context_state.hpp"
#include "gpu/gpu_backend.hpp"
#include "operators/devices.hpp"
#include "support/catch.hpp"

namespace kpconv::test {

/// Runs `check` on every usable CUDA and OpenCL device, or skips the test if there is none.
inline void on_every_gpu(const std::function<void(Context&, gpu::GpuBackend&)>& check) {
  bool ran = false;
  on_every_backend([&](Context& context) {
    if (context.device().id == "cpu") return;
    check(context, dynamic_cast<gpu::GpuBackend&>(state_of(context).backend()));
    ran = true;
  });
  if (!ran) skip_without_opencl("no CUDA or OpenCL device is usable");
}

}  // namespace kpconv::test
