#pragma once

#include <memory>
#include <optional>
#include <string>

#include "gpu/runtime.hpp"

namespace kpconv::cuda {

/// Without the caller's stream, the runtime makes its own.
std::unique_ptr<gpu::Runtime> open_runtime(int device, const std::string& device_id,
                                           std::optional<void*> callers_stream);

}  // namespace kpconv::cuda
