#include "opencl/program.hpp"

#include <map>
#include <mutex>

#include "core/fail.hpp"

namespace kpconv::opencl {
namespace {

std::string_view first_error(std::string_view log) {
  const size_t error = log.find("error");
  if (error == std::string_view::npos) return log;
  log.remove_prefix(log.rfind('\n', error) + 1);
  return log.substr(0, log.find('\n'));
}

}  // namespace

Program::Program(cl_device_id device, std::string_view text) {
  const cl_context_properties properties[] = {
      CL_CONTEXT_PLATFORM,
      reinterpret_cast<cl_context_properties>(device_property<cl_platform_id>(device, CL_DEVICE_PLATFORM)),
      0};
  cl_int status = CL_SUCCESS;
  context.reset(api().clCreateContext(properties, 1, &device, nullptr, nullptr, &status));
  check(status, "open the device");

  const char* start = text.data();
  const size_t length = text.size();
  program.reset(api().clCreateProgramWithSource(context.get(), 1, &start, &length, &status));
  check(status, "take the kernels' text");

  // Some compilers print their warnings on standard error.
  status = api().clBuildProgram(program.get(), 1, &device, "-cl-std=CL1.2 -w", nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    const std::string log =
        query_text(api().clGetProgramBuildInfo, program.get(), device, CL_PROGRAM_BUILD_LOG);
    fail(ErrorCode::device_unavailable,
         "the OpenCL driver could not compile the kernels ({}); install a newer driver, or use the CPU",
         first_error(log));
  }
  check(status, "compile the kernels");
}

Owned<cl_kernel> Program::make_kernel(const char* name) const {
  cl_int status = CL_SUCCESS;
  Owned<cl_kernel> kernel(api().clCreateKernel(program.get(), name, &status));
  check(status, "load the kernel", name);
  return kernel;
}

const Program& library_program(cl_device_id device) {
  static std::mutex mutex;
  // Never destroyed, because the driver may shut down first at exit.
  static auto* const programs = new std::map<cl_device_id, Program>;
  const std::lock_guard lock(mutex);
  return programs->try_emplace(device, device, program_text()).first->second;
}

}  // namespace kpconv::opencl
