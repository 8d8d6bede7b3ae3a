#pragma once

#include <memory>
#include <string>

#include "gpu/runtime.hpp"

namespace kpconv::cuda {

/// Without the caller's stream, the runtime makes its own.
std::unique_ptr<gpu::Runtime> open_runtime(int device, const std::string& device_id,
                                           const ContextOptions& options);

}  // namespace kpconv::cuda
