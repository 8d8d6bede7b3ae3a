#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string>

#include <kpconv/context.hpp>

#include "gpu/device_memory.hpp"

namespace kpconv::cuda {

/// The caller's allocator, or else a stream-ordered pool of CUDA's. `stream` must live until the memory is
/// closed.
std::shared_ptr<gpu::DeviceMemory> open_memory(int device, const std::string& device_id, cudaStream_t stream,
                                               const CudaAllocator& callers);

}  // namespace kpconv::cuda
