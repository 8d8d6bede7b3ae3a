#include "cuda/status.hpp"

#include <tuple>

#include "core/fail.hpp"

namespace kpconv::cuda {
namespace {

std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

}  // namespace

Diagnosis diagnose(cudaError_t status, int driver_version) {
  const std::string install_driver =
      fmt::format("install a driver for CUDA {} or later", version_text(CUDART_VERSION));
  if (driver_version == 0 && status != cudaErrorStubLibrary) {
    return {"no NVIDIA driver is installed (libcuda.so.1 did not load)",
            fmt::format("if there is an NVIDIA GPU, {}; start a container with --gpus all", install_driver)};
  }
  switch (status) {
    case cudaErrorInsufficientDriver:
    case cudaErrorCallRequiresNewerDriver:
    case cudaErrorUnsupportedPtxVersion:
      return {fmt::format("the NVIDIA driver supports CUDA {}, and this build uses {}",
                          version_text(driver_version), version_text(CUDART_VERSION)),
              install_driver + ", build with an older toolkit, or use OpenCL"};
    case cudaErrorStubLibrary:
      return {"libcuda.so.1 is the toolkit's stub, not a driver",
              "take the toolkit's 'stubs' folder out of LD_LIBRARY_PATH"};
    case cudaErrorNoDevice:
      return {"the NVIDIA driver found no GPU",
              "check that nvidia-smi shows one, and that CUDA_VISIBLE_DEVICES does not hide it"};
    case cudaErrorSystemDriverMismatch:
    case cudaErrorCompatNotSupportedOnDevice:
      return {"the NVIDIA driver's library and kernel module are of different versions",
              "restart the machine after updating the driver"};
    case cudaErrorInitializationError:
      return {"the NVIDIA driver did not start",
              "if this process was forked from one that used CUDA, start it afresh; else check nvidia-smi"};
    case cudaErrorDevicesUnavailable:
      return {"the GPU is reserved for another process", "wait for that process, or choose another device"};
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
      return {"this build has no code for this GPU",
              "build again with -DCMAKE_CUDA_ARCHITECTURES=native, or use OpenCL"};
    case cudaErrorMemoryAllocation:
      return {"the GPU is out of memory", "close other programs that use it, or use the CPU"};
    case cudaErrorLaunchTimeout:
      return {"the display's watchdog stopped a kernel",
              "start the program again with fewer points at a time, or on a GPU with no display"};
    case cudaErrorIllegalAddress:
    case cudaErrorMisalignedAddress:
      return {"a kernel used a bad address",
              "check that each device view lies in this GPU's memory, and start the program again"};
    case cudaErrorUnknown:
    case cudaErrorLaunchFailure:
    case cudaErrorContextIsDestroyed:
      return {fmt::format("the GPU was lost or reset ({})", cudaGetErrorName(status)),
              "start the program again; if nvidia-smi no longer shows the GPU, restart the machine"};
    default:
      return {fmt::format("{} ({})", cudaGetErrorString(status), cudaGetErrorName(status)),
              "check the GPU with nvidia-smi, and start the program again"};
  }
}

int driver_version() {
  int version = 0;
  return cudaDriverGetVersion(&version) == cudaSuccess ? version : 0;
}

Diagnosis take_error(cudaError_t status) {
  const int version = driver_version();
  std::ignore = cudaGetLastError();
  return diagnose(status, version);
}

void check(cudaError_t status, std::string_view action, std::string_view kernel) {
  if (status == cudaSuccess) return;
  const Diagnosis diagnosis = take_error(status);
  fail(status == cudaErrorMemoryAllocation ? ErrorCode::out_of_memory : ErrorCode::device_failure,
       "CUDA could not {}{}{}: {}; {}", action, kernel.empty() ? "" : " ", kernel, diagnosis.problem,
       diagnosis.advice);
}

bool allocated(cudaError_t status) {
  if (status == cudaErrorMemoryAllocation) {
    std::ignore = cudaGetLastError();
    return false;
  }
  check(status, "allocate memory");
  return true;
}

}  // namespace kpconv::cuda
