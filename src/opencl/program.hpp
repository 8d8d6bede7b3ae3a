#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "opencl/api.hpp"

namespace kpconv::opencl {

/// The text of program.cl, with its includes in place.
std::string_view program_text();

/// Source text, built for one device. A GPU's binary comes from the cache on disk, or goes into it.
struct Program {
  /// Throws `device_unavailable` with the compiler's first error. It shares the context of `sibling`, if any.
  Program(cl_device_id device, std::string_view text, const Program* sibling = nullptr);

  Owned<cl_kernel> make_kernel(const char* name) const;

  std::shared_ptr<std::remove_pointer_t<cl_context>> context;
  Owned<cl_program> program;
};

/// The lists of gpu/kernel_list.hpp. Most jobs need only the first.
enum class Part : std::uint8_t { base, variants, training };

/// The library's kernels. Building them is slow, so each device's are kept for the life of the process. All
/// its parts have one context.
const Program& library_program(cl_device_id device, Part part = Part::base);

}  // namespace kpconv::opencl
