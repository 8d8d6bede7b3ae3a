#include <algorithm>

#include "cuda/device_code.hpp"
#include "cuda/prelude.cuh"
#include "cuda/ptx.cuh"
#include "gpu/tuning.hpp"

namespace kpconv::gpu {
#include "gpu/kernels/all.cl"
}  // namespace kpconv::gpu

#include "cuda/tensor_gemm.cuh"

namespace kpconv::cuda {

const void* kernel_address(gpu::Kernel kernel) {
#define KPCONV_ADDRESS(name) reinterpret_cast<const void*>(&gpu::name),
  static const void* const addresses[] = {KPCONV_ALL_KERNELS(KPCONV_ADDRESS)};
#undef KPCONV_ADDRESS
  return addresses[static_cast<std::size_t>(kernel)];
}

const void* first_block_symbol() { return &gpu::first_block; }

int oldest_architecture() { return std::min({__CUDA_ARCH_LIST__}) / 10; }

}  // namespace kpconv::cuda
