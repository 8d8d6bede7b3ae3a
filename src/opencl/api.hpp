#pragma once

/// The OpenCL functions that we call, taken from the loader at run time.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <string>
#include <string_view>

namespace kpconv::opencl {

#define KPCONV_OPENCL_FUNCTIONS(X) \
  X(clBuildProgram)                \
  X(clCreateBuffer)                \
  X(clCreateCommandQueue)          \
  X(clCreateContext)               \
  X(clCreateKernel)                \
  X(clCreateProgramWithSource)     \
  X(clEnqueueCopyBuffer)           \
  X(clEnqueueNDRangeKernel)        \
  X(clEnqueueReadBuffer)           \
  X(clEnqueueWriteBuffer)          \
  X(clFinish)                      \
  X(clGetDeviceIDs)                \
  X(clGetDeviceInfo)               \
  X(clGetPlatformIDs)              \
  X(clGetProgramBuildInfo)         \
  X(clReleaseCommandQueue)         \
  X(clReleaseContext)              \
  X(clReleaseKernel)               \
  X(clReleaseMemObject)            \
  X(clReleaseProgram)              \
  X(clSetKernelArg)

struct Api {
  std::string problem;  ///< Why the functions cannot be called. Empty if they can.

#define KPCONV_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  KPCONV_OPENCL_FUNCTIONS(KPCONV_DECLARE)
#undef KPCONV_DECLARE
};

const Api& api();

/// Throws unless `status` is success. `action` and `kernel` complete "OpenCL could not ...".
void check(cl_int status, std::string_view action, std::string_view kernel = {});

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
