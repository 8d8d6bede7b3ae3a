#pragma once

#include <memory>
#include <string>

#include "gpu/runtime.hpp"
#include "opencl/api.hpp"

namespace kpconv::opencl {

std::unique_ptr<gpu::Runtime> open_runtime(cl_device_id device, const std::string& device_id);

}  // namespace kpconv::opencl
