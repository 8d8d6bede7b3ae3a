#pragma once

#include <memory>
#include <string_view>
#include <type_traits>

#include "opencl/api.hpp"

namespace kpconv::opencl {

struct Release {
  // A failed release has no remedy, and destructors cannot report it.
  void operator()(cl_context context) const { api().clReleaseContext(context); }
  void operator()(cl_program program) const { api().clReleaseProgram(program); }
  void operator()(cl_kernel kernel) const { api().clReleaseKernel(kernel); }
  void operator()(cl_command_queue queue) const { api().clReleaseCommandQueue(queue); }
  void operator()(cl_mem buffer) const { api().clReleaseMemObject(buffer); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// The text of program.cl, with its includes in place.
std::string_view program_text();

/// Source text, built for one device.
struct Program {
  /// Throws `device_unavailable` with the compiler's first error.
  Program(cl_device_id device, std::string_view text);

  Owned<cl_kernel> make_kernel(const char* name) const;

  Owned<cl_context> context;
  Owned<cl_program> program;
};

/// The library's kernels. Building them is slow, so each device's are kept for the life of the process.
const Program& library_program(cl_device_id device);

}  // namespace kpconv::opencl
