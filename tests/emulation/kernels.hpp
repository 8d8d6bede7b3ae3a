#pragma once

#include "emulation/tensor_core.hpp"
#include "gpu/runtime.hpp"

namespace kpconv::emulation {

/// Runs the CUDA text of a kernel, block by block. Throws if the arguments do not fit its parameters.
void run_kernel(gpu::Kernel kernel, gpu::LaunchConfig config, gpu::Arguments& arguments,
                const TensorCore& core);

}  // namespace kpconv::emulation
