// The provider of a build without CUDA.

#include "core/backend/backend.hpp"
#include "core/fail.hpp"
#include "gpu/device_list.hpp"

namespace kpconv {
namespace {

constexpr const char* problem =
    "this build has no CUDA back end: nvcc 12 or later was not found, or KPCONV_CUDA was OFF";

std::vector<DeviceInfo> list() {
  return {gpu::no_device("cuda", problem,
                         "for an NVIDIA GPU, install the CUDA Toolkit 12 or later, put nvcc on the PATH, "
                         "and build again with -DKPCONV_CUDA=ON")};
}

std::unique_ptr<Backend> open(int /*index*/, const ContextOptions& /*options*/, const Threads& /*threads*/) {
  throw Error(ErrorCode::device_unavailable, problem);
}

}  // namespace

Provider cuda_provider() { return {"cuda", list, open}; }

}  // namespace kpconv
