// Finds the OpenCL devices, and says why one cannot be used.

#include <algorithm>

#include "opencl/api.hpp"

#include <CL/cl_ext.h>

#include "core/backend/backend.hpp"
#include "core/fail.hpp"
#include "gpu/device_list.hpp"
#include "gpu/tuning.hpp"
#include "opencl/opencl_runtime.hpp"

namespace kpconv {
namespace opencl {
namespace {

constexpr const char* install_driver =
    "install the GPU's OpenCL driver (on Debian: intel-opencl-icd, nvidia-opencl-icd, or for AMD ROCm's or "
    "mesa-opencl-icd; Mesa's Rusticl shows a GPU only with RUSTICL_ENABLE=radeonsi or iris)";

std::vector<cl_platform_id> find_platforms() {
  cl_uint count = 0;
  const cl_int status = api().clGetPlatformIDs(0, nullptr, &count);
  if (status != CL_PLATFORM_NOT_FOUND_KHR) check(status, "count its platforms");
  std::vector<cl_platform_id> platforms(count);
  if (count > 0) check(api().clGetPlatformIDs(count, platforms.data(), nullptr), "list its platforms");
  return platforms;
}

/// A platform that fails counts as empty, so that one broken driver does not hide the others.
std::vector<cl_device_id> devices_of(cl_platform_id platform) {
  cl_uint count = 0;
  if (api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<cl_device_id> found(count);
  if (api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, found.data(), nullptr) != CL_SUCCESS)
    return {};
  return found;
}

/// False for a device that does not answer.
bool is_gpu(cl_device_id device) {
  cl_device_type type = 0;
  api().clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, nullptr);
  return (type & CL_DEVICE_TYPE_GPU) != 0;
}

/// GPUs come first, so that plain "opencl" means one where there is one.
const std::vector<cl_device_id>& device_handles() {
  static const std::vector<cl_device_id> handles = [] {
    std::vector<cl_device_id> all;
    for (cl_platform_id platform : find_platforms()) {
      for (cl_device_id device : devices_of(platform)) all.push_back(device);
    }
    std::stable_partition(all.begin(), all.end(), is_gpu);
    return all;
  }();
  return handles;
}

/// What the kernels need and the device lacks, or nothing.
std::string shortcoming(cl_device_id device) {
  if (device_property<cl_bool>(device, CL_DEVICE_AVAILABLE) == CL_FALSE) return "its driver has it offline";
  if (device_property<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE) {
    return "its driver has no compiler";
  }
  const std::string language = query_text(api().clGetDeviceInfo, device, CL_DEVICE_OPENCL_C_VERSION);
  if (language.starts_with("OpenCL C 1.0") || language.starts_with("OpenCL C 1.1")) {
    return fmt::format("it has {}, and 1.2 is needed", language);
  }
  if (query_text(api().clGetDeviceInfo, device, CL_DEVICE_PROFILE) != "FULL_PROFILE") {
    return "it has only OpenCL's embedded profile";
  }
  const auto threads = device_property<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
  if (threads < gpu::block_size) {
    return fmt::format("its work-groups hold {} items, and {} are needed", threads, int{gpu::block_size});
  }
  const auto bytes = device_property<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE);
  if (bytes < gpu::max_local_bytes) {
    return fmt::format("it has {} bytes of local memory, and {} are needed", bytes,
                       int{gpu::max_local_bytes});
  }
  return {};
}

std::vector<DeviceInfo> find_devices() {
  if (!api().problem.empty()) {
    return {gpu::no_device("opencl", api().problem,
                           fmt::format("install the loader (ocl-icd-libopencl1), and {}", install_driver))};
  }
  if (find_platforms().empty()) {
    return {gpu::no_device("opencl", "the OpenCL loader found no platform", install_driver)};
  }
  if (device_handles().empty()) {
    return {gpu::no_device(
        "opencl", "no installed OpenCL driver found a device",
        fmt::format("{}, and let this user open /dev/dri (the group 'render')", install_driver))};
  }
  std::vector<DeviceInfo> found;
  for (cl_device_id device : device_handles()) {
    DeviceInfo info{.id = fmt::format("opencl:{}", found.size()), .gpu = is_gpu(device)};
    try {
      info.name = query_text(api().clGetDeviceInfo, device, CL_DEVICE_NAME);
      info.problem = shortcoming(device);
    } catch (const Error& error) {
      // One broken device must not hide the others.
      info.problem = error.what();
    }
    info.usable = info.problem.empty();
    if (!info.usable) info.advice = "install a newer OpenCL driver for it, or use another device";
    found.push_back(std::move(info));
  }
  return found;
}

gpu::DeviceList& device_list() {
  static gpu::DeviceList list("opencl", find_devices);
  return list;
}

std::unique_ptr<Backend> open(int index, const ContextOptions& options, const Threads& /*threads*/) {
  return device_list().open(index, options,
                            [&](const std::string& id) { return open_runtime(device_handles()[index], id); });
}

}  // namespace
}  // namespace opencl

Provider opencl_provider() {
  return {"opencl", [] { return opencl::device_list().entries(); }, opencl::open};
}

}  // namespace kpconv
