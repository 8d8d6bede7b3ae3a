#pragma once

/// What nvcc compiles. This header is C++17.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "gpu/kernel_list.hpp"

namespace kpconv::cuda {

/// What `cudaLaunchKernel` takes.
const void* kernel_address(gpu::Kernel kernel);

/// The kernels' `first_block`, as `cudaMemcpyToSymbolAsync` takes it.
const void* first_block_symbol();

/// The lowest compute capability that the kernels were compiled for, such as 75.
int oldest_architecture();

/// CUB's scratch memory. A call with no `data` does nothing but set `bytes`.
struct Workspace {
  void* data = nullptr;
  std::size_t bytes = 0;
};

/// The two sides of a radix sort, which starts on side 0 and says in `side` where it ended.
template <class T>
struct SortBuffers {
  T* sides[2];
  int side = 0;
};

cudaError_t sort_pairs(Workspace& workspace, SortBuffers<std::uint32_t>& keys,
                       SortBuffers<std::int32_t>& values, int count, int bits, cudaStream_t stream);

cudaError_t exclusive_sum(Workspace& workspace, std::int32_t* values, int count, cudaStream_t stream);

}  // namespace kpconv::cuda
