#pragma once

/// The OpenCL functions that we call, taken from the loader at run time.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

namespace kpconv::opencl {

#define KPCONV_OPENCL_FUNCTIONS(X) \
  X(clBuildProgram)                \
  X(clCreateBuffer)                \
  X(clCreateCommandQueue)          \
  X(clCreateContext)               \
  X(clCreateKernel)                \
  X(clCreateProgramWithBinary)     \
  X(clCreateProgramWithSource)     \
  X(clEnqueueCopyBuffer)           \
  X(clEnqueueMapBuffer)            \
  X(clEnqueueNDRangeKernel)        \
  X(clEnqueueReadBuffer)           \
  X(clEnqueueUnmapMemObject)       \
  X(clEnqueueWriteBuffer)          \
  X(clFinish)                      \
  X(clFlush)                       \
  X(clGetDeviceIDs)                \
  X(clGetDeviceInfo)               \
  X(clGetKernelWorkGroupInfo)      \
  X(clGetPlatformIDs)              \
  X(clGetPlatformInfo)             \
  X(clGetProgramBuildInfo)         \
  X(clGetProgramInfo)              \
  X(clReleaseCommandQueue)         \
  X(clReleaseContext)              \
  X(clReleaseEvent)                \
  X(clReleaseKernel)               \
  X(clReleaseMemObject)            \
  X(clReleaseProgram)              \
  X(clSetKernelArg)                \
  X(clWaitForEvents)

struct Api {
  std::string problem;  ///< Why the functions cannot be called. Empty if they can.

#define KPCONV_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  KPCONV_OPENCL_FUNCTIONS(KPCONV_DECLARE)
#undef KPCONV_DECLARE
};

const Api& api();

/// Throws unless `status` is success. `action` and `kernel` complete "OpenCL could not ...".
void check(cl_int status, std::string_view action, std::string_view kernel = {});

/// The same for an allocation, but false if there was no room.
bool allocated(cl_int status);

struct Release {
  // A failed release has no remedy, and destructors cannot report it.
  void operator()(cl_context context) const { api().clReleaseContext(context); }
  void operator()(cl_program program) const { api().clReleaseProgram(program); }
  void operator()(cl_kernel kernel) const { api().clReleaseKernel(kernel); }
  void operator()(cl_command_queue queue) const { api().clReleaseCommandQueue(queue); }
  void operator()(cl_event event) const { api().clReleaseEvent(event); }
  void operator()(cl_mem buffer) const { api().clReleaseMemObject(buffer); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

inline cl_mem as_buffer(const void* handle) { return static_cast<cl_mem>(const_cast<void*>(handle)); }

template <class T>
T device_property(cl_device_id device, cl_device_info name) {
  T value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some properties are handles.
  check(api().clGetDeviceInfo(device, name, sizeof(T), &value, nullptr), "describe a device");
  return value;
}

/// The answer of a query that is called once for the size and once for the text.
template <class Query, class... Subject>
std::string query_text(Query query, Subject... subject) {
  size_t size = 0;
  check(query(subject..., 0, nullptr, &size), "measure a description");
  std::string text(size + 1, '\0');
  check(query(subject..., text.size(), text.data(), nullptr), "give a description");
  text.resize(text.find('\0'));
  return text;
}

}  // namespace kpconv::opencl
