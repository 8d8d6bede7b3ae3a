// Finds the CUDA devices, and says why one cannot be used. Listing them opens none.

#include "core/backend/backend.hpp"
#include "core/fail.hpp"
#include "cuda/cuda_runtime.hpp"
#include "cuda/device_code.hpp"
#include "cuda/status.hpp"
#include "gpu/device_list.hpp"

namespace kpconv {
namespace cuda {
namespace {

/// Nothing if the device is usable.
Diagnosis examine(int device, std::string& name) {
  cudaDeviceProp properties{};
  int mode = cudaComputeModeDefault;
  cudaError_t status = cudaGetDeviceProperties(&properties, device);
  if (status == cudaSuccess) status = cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, device);
  if (status != cudaSuccess) return take_error(status);
  name = properties.name;

  const int architecture = 10 * properties.major + properties.minor;
  const int oldest = oldest_architecture();
  if (architecture < oldest) {
    return {fmt::format("it has compute capability {}.{}, and this build starts at {}.{}", properties.major,
                        properties.minor, oldest / 10, oldest % 10),
            fmt::format("use it through OpenCL, or build again with {}-DCMAKE_CUDA_ARCHITECTURES={}",
                        architecture < 75 ? "CUDA 12 and " : "", architecture)};
  }
  if (mode == cudaComputeModeProhibited) {
    return {"its compute mode is 'prohibited'",
            "have an administrator run nvidia-smi --compute-mode=DEFAULT"};
  }
  return {};
}

std::vector<DeviceInfo> find_devices() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) {
    const Diagnosis diagnosis = take_error(status == cudaSuccess ? cudaErrorNoDevice : status);
    DeviceInfo entry = gpu::no_device("cuda", diagnosis.problem, diagnosis.advice);
    // A driver that is installed and does not work most likely hides a GPU, which the user should hear of.
    entry.gpu = status != cudaSuccess && status != cudaErrorNoDevice && status != cudaErrorStubLibrary &&
                driver_version() != 0;
    return {entry};
  }
  std::vector<DeviceInfo> found;
  for (int device = 0; device < count; ++device) {
    std::string name;
    const Diagnosis diagnosis = examine(device, name);
    found.push_back({.id = fmt::format("cuda:{}", device),
                     .name = name,
                     .gpu = true,
                     .usable = diagnosis.problem.empty(),
                     .problem = diagnosis.problem,
                     .advice = diagnosis.advice});
  }
  return found;
}

gpu::DeviceList& device_list() {
  static gpu::DeviceList list("cuda", find_devices);
  return list;
}

std::unique_ptr<Backend> open(int index, const ContextOptions& options, const Threads& /*threads*/) {
  return device_list().open(index, options,
                            [&](const std::string& id) { return open_runtime(index, id, options); });
}

}  // namespace
}  // namespace cuda

Provider cuda_provider() {
  return {"cuda", [] { return cuda::device_list().entries(); }, cuda::open};
}

}  // namespace kpconv
