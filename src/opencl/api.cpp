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

void check(cl_int status, std::string_view action, std::string_view kernel) {
  if (status == CL_SUCCESS) return;
  const std::string failure =
      fmt::format("OpenCL could not {}{}{} (error {})", action, kernel.empty() ? "" : " ", kernel, status);
  // Drivers may put off an allocation until a buffer's first use, so any call can run out of memory.
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY) {
    fail(ErrorCode::out_of_memory, "{}: out of memory; pass fewer points at a time, or use the CPU", failure);
  }
  if (status == CL_OUT_OF_RESOURCES) {
    fail(ErrorCode::device_failure,
         "{}: the device ran out of resources or was reset; pass fewer points at a time, or use the CPU",
         failure);
  }
  // NVIDIA's driver calls a queue invalid once its device is reset.
  const bool lost = status == CL_DEVICE_NOT_AVAILABLE || status == CL_INVALID_COMMAND_QUEUE ||
                    status == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
  fail(ErrorCode::device_failure, "{}: {}", failure,
       lost ? "the device was lost or reset; start the program again, or use another device"
            : "the driver failed; install a newer one, or use another device");
}

bool allocated(cl_int status) {
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES ||
      status == CL_OUT_OF_HOST_MEMORY) {
    return false;
  }
  check(status, "allocate a buffer");
  return true;
}

}  // namespace kpconv::opencl
