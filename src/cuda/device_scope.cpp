#include "cuda/device_scope.hpp"

#include <tuple>

#include "core/fail.hpp"
#include "core/system.hpp"
#include "cuda/status.hpp"

namespace kpconv::cuda {
namespace {

/// What the runtime API lacks. Looked up at run time, since the library must load without a driver.
struct Driver {
  decltype(&cuCtxGetCurrent) get_context;
  decltype(&cuCtxSetCurrent) set_context;
  CUresult (*get_stream_context)(CUstream stream, CUcontext* context);
};

Driver load_driver() {
  const SharedLibrary library("libcuda.so.1");
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(library.symbol(name));
    if (function == nullptr) fail(ErrorCode::device_unavailable, "the NVIDIA driver has no {}", name);
  };
  Driver loaded{};
  find(loaded.get_context, "cuCtxGetCurrent");
  find(loaded.set_context, "cuCtxSetCurrent");
  find(loaded.get_stream_context, "cuStreamGetCtx");
  return loaded;
}

const Driver& driver() {
  static const Driver loaded = load_driver();
  return loaded;
}

CUcontext current_context() {
  CUcontext context = nullptr;
  const CUresult status = driver().get_context(&context);
  if (status != CUDA_SUCCESS) {
    fail(ErrorCode::device_failure, "CUDA could not name the current context (driver error {})",
         static_cast<int>(status));
  }
  return context;
}

}  // namespace

// Delegating makes the destructor run even if the device is refused.
DeviceScope::DeviceScope(int device) : DeviceScope(current_context()) {
  check(cudaSetDevice(device), "select the GPU");
}

// This fails only once the driver has shut down, when no context matters.
DeviceScope::~DeviceScope() { std::ignore = driver().set_context(previous_); }

bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream, &status), "describe its stream");
  return status != cudaStreamCaptureStatusNone;
}

int device_attribute(int device, cudaDeviceAttr attribute) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, device), "describe the GPU");
  return value;
}

bool stream_belongs_to(cudaStream_t stream, int device) {
  const DeviceScope scope(device);
  CUcontext owner = nullptr;
  return driver().get_stream_context(stream, &owner) == CUDA_SUCCESS && owner == current_context();
}

}  // namespace kpconv::cuda
