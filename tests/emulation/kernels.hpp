#pragma once

#include <functional>
#include <vector>

#include "cuda/kernels/params.hpp"
#include "emulation/tensor_core.hpp"
#include "gpu/runtime.hpp"

namespace kpconv::emulation {

struct KernelArguments {
  void* const* values;
  std::vector<size_t> sizes;  ///< Empty if they are not known.
};

/// What runs the CUDA text of a portable kernel, block by block. Throws if the arguments do not fit its
/// parameters.
std::function<void()> bind_kernel(gpu::Kernel kernel, gpu::LaunchConfig config,
                                  const KernelArguments& arguments, TensorCore core = {});

/// CUDA's own kernels, compiled for the host.
const cuda::Kernels& typed_kernels();

/// Runs a launch that those have made. Its blocks and their threads come in another order each time.
void run_launch(const cuda::Launch& launch, const TensorCore& core);

/// What CUB does.
void sort_pairs(uint32_t* keys, int32_t* values, int64_t count, int bits);
void exclusive_sum(int32_t* values, int64_t count);

}  // namespace kpconv::emulation
