#pragma once

#include <string_view>

#include "opencl/api.hpp"

namespace kpconv::opencl {

/// The text of program.cl, with its includes in place.
std::string_view program_text();

/// Source text, built for one device. A GPU's binary comes from the cache on disk, or goes into it.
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
