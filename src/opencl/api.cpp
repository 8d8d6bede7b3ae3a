#include "opencl/api.hpp"

#include "core/fail.hpp"
#include "core/system.hpp"

namespace kpconv::opencl {
namespace {

Api load() {
  Api loaded;
  const SharedLibrary loader("libOpenCL.so.1");
  if (!loader.loaded()) {
    loaded.problem = fmt::format("the OpenCL loader did not load ({})", loader.error());
    return loaded;
  }
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(loader.symbol(name));
    if (function == nullptr) loaded.problem = fmt::format("the OpenCL loader has no {}", name);
  };
#define KPCONV_FIND(name) find(loaded.name, #name);
  KPCONV_OPENCL_FUNCTIONS(KPCONV_FIND)
#undef KPCONV_FIND
  return loaded;
}

}  // namespace

const Api& api() {
  // Never destroyed, because an array in a static variable may be released later.
  static const Api* const loaded = new Api(load());
  return *loaded;
}

void check(cl_int status, std::string_view action) {
  switch (status) {
    case CL_SUCCESS:
      return;
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_HOST_MEMORY:
      fail(ErrorCode::out_of_memory,
           "OpenCL could not {}: out of memory (error {}); pass fewer points at a time, or use the CPU",
           action, status);
    case CL_OUT_OF_RESOURCES:
      fail(ErrorCode::device_failure,
           "OpenCL could not {}: the device ran out of resources or was reset (error {}); pass fewer points "
           "at a time, or use the CPU",
           action, status);
    default:
      fail(ErrorCode::device_failure, "OpenCL could not {} (error {})", action, status);
  }
}

}  // namespace kpconv::opencl
