#include "opencl/program.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

using opencl::api;
using opencl::check;
using opencl::Owned;

cl_device_id first_device() {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  if (!api().problem.empty() || api().clGetPlatformIDs(1, &platform, nullptr) != CL_SUCCESS ||
      api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr) != CL_SUCCESS) {
    skip_without_opencl("there is no OpenCL device");
  }
  return device;
}

/// Runs statements on two threads, with `out`, a buffer of two integers.
void run_statements(const std::string& statements) {
  cl_device_id device = first_device();
  const opencl::Program program(device, "__kernel void faulty(__global int* out) {" + statements + "}");
  const Owned<cl_kernel> kernel = program.make_kernel("faulty");
  cl_int status = CL_SUCCESS;
  const Owned<cl_command_queue> queue(api().clCreateCommandQueue(program.context.get(), device, 0, &status));
  check(status, "make a queue");
  const Owned<cl_mem> buffer(
      api().clCreateBuffer(program.context.get(), CL_MEM_READ_WRITE, 2 * sizeof(int), nullptr, &status));
  check(status, "make a buffer");
  cl_mem handle = buffer.get();
  check(api().clSetKernelArg(kernel.get(), 0, sizeof(void*), &handle), "pass the buffer");
  const size_t threads = 2;
  check(api().clEnqueueNDRangeKernel(queue.get(), kernel.get(), 1, nullptr, &threads, &threads, 0, nullptr,
                                     nullptr),
        "launch");
  check(api().clFinish(queue.get()), "finish");
}

}  // namespace

TEST_CASE("opencl: a build failure quotes the compiler", "[host]") {
  cl_device_id device = first_device();
  check_error(ErrorCode::device_unavailable, {"could not compile", "no_such_name"},
              [&] { opencl::Program(device, "__kernel void broken() { no_such_name = 1; }"); });
}

// Faults that the Oclgrind run must report.
TEST_CASE("planted race", "[.]") { run_statements("out[0] = get_local_id(0);"); }
TEST_CASE("planted stray write", "[.]") { run_statements("out[get_local_id(0) + 1] = 1;"); }
TEST_CASE("planted uninitialised value", "[.]") {
  run_statements("volatile __local int unset[2]; out[get_local_id(0)] = unset[get_local_id(0)];");
}

}  // namespace kpconv::test
