#include "opencl/program.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "core/fail.hpp"
#include "opencl/program_cache.hpp"

namespace kpconv::opencl {
namespace {

// Some compilers print their warnings on standard error.
constexpr const char* build_options = "-cl-std=CL1.2 -w";

/// The first line that reports an error, or else the log's start.
std::string_view first_error(std::string_view log) {
  constexpr size_t max_characters = 500;
  const size_t error = std::min(log.find("error"), log.find("Error"));
  if (error != std::string_view::npos) {
    log.remove_prefix(log.rfind('\n', error) + 1);
    log = log.substr(0, log.find('\n'));
  }
  log = log.substr(0, log.find_last_not_of(" \r\n") + 1);
  return log.empty() ? "its log is empty" : log.substr(0, max_characters);
}

std::string cache_key(cl_device_id device, std::string_view text) {
  auto* const platform = device_property<cl_platform_id>(device, CL_DEVICE_PLATFORM);
  const auto describe = [&](cl_device_info name) { return query_text(api().clGetDeviceInfo, device, name); };
  return fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n{}\n",
                     query_text(api().clGetPlatformInfo, platform, CL_PLATFORM_VERSION),
                     describe(CL_DRIVER_VERSION), describe(CL_DEVICE_VENDOR), describe(CL_DEVICE_NAME),
                     describe(CL_DEVICE_VERSION), build_options, text);
}

Owned<cl_program> compile(cl_context context, cl_device_id device, std::string_view text) {
  const char* start = text.data();
  const size_t length = text.size();
  cl_int status = CL_SUCCESS;
  Owned<cl_program> program(api().clCreateProgramWithSource(context, 1, &start, &length, &status));
  check(status, "take the kernels' text");

  status = api().clBuildProgram(program.get(), 1, &device, build_options, nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    const std::string log =
        query_text(api().clGetProgramBuildInfo, program.get(), device, CL_PROGRAM_BUILD_LOG);
    fail(ErrorCode::device_unavailable,
         "the OpenCL driver could not compile the kernels ({}); install a newer driver, or use the CPU",
         first_error(log));
  }
  check(status, "compile the kernels");
  return program;
}

std::string binary_of(cl_program program) {
  size_t size = 0;
  check(api().clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr),
        "measure the kernels' binary");
  std::string binary(size, '\0');
  char* start = binary.data();
  check(api().clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof(start), &start, nullptr),
        "give the kernels' binary");
  return binary;
}

/// Null if there is no binary, or the driver refuses it.
Owned<cl_program> restore(cl_context context, cl_device_id device, const std::string& binary) {
  if (binary.empty()) return nullptr;
  const auto* start = reinterpret_cast<const unsigned char*>(binary.data());
  const size_t size = binary.size();
  cl_int status = CL_SUCCESS;
  Owned<cl_program> program(
      api().clCreateProgramWithBinary(context, 1, &device, &size, &start, nullptr, &status));
  if (status == CL_SUCCESS)
    status = api().clBuildProgram(program.get(), 1, &device, build_options, nullptr, nullptr);
  return status == CL_SUCCESS ? std::move(program) : nullptr;
}

Owned<cl_context> make_context(cl_device_id device) {
  const cl_context_properties properties[] = {
      CL_CONTEXT_PLATFORM,
      reinterpret_cast<cl_context_properties>(device_property<cl_platform_id>(device, CL_DEVICE_PLATFORM)),
      0};
  cl_int status = CL_SUCCESS;
  Owned<cl_context> context(api().clCreateContext(properties, 1, &device, nullptr, nullptr, &status));
  check(status, "open the device");
  return context;
}

}  // namespace

Program::Program(cl_device_id device, std::string_view text, const Program* sibling)
    : context(sibling != nullptr ? sibling->context : make_context(device)) {
  // PoCL has a cache of its own and compiles kernels as they are used, but all of them to give a binary.
  if ((device_property<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0) {
    program = compile(context.get(), device, text);
    return;
  }
  const CacheEntry cached(cache_key(device, text));
  program = restore(context.get(), device, cached.load());
  if (program) return;
  program = compile(context.get(), device, text);
  cached.store([&] { return binary_of(program.get()); });
}

Owned<cl_kernel> Program::make_kernel(const char* name) const {
  cl_int status = CL_SUCCESS;
  Owned<cl_kernel> kernel(api().clCreateKernel(program.get(), name, &status));
  check(status, "load the kernel", name);
  return kernel;
}

const Program& library_program(cl_device_id device, Part part) {
  const Program* base = part == Part::base ? nullptr : &library_program(device);
  static std::mutex mutex;
  // Never destroyed, because the driver may shut down first at exit.
  static auto* const programs = new std::map<std::pair<cl_device_id, Part>, Program>;
  const std::lock_guard lock(mutex);
  if (const auto built = programs->find({device, part}); built != programs->end()) return built->second;

  constexpr const char* macros[] = {"WITH_BASE_KERNELS", "WITH_VARIANT_KERNELS", "WITH_TRAINING_KERNELS"};
  const std::string text = fmt::format("#define {}\n{}", macros[static_cast<size_t>(part)], program_text());
  return programs->try_emplace({device, part}, device, text, base).first->second;
}

}  // namespace kpconv::opencl
