#include "faults/mock_opencl.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "core/system.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

opencl::Api real;
decltype(&clGetCommandQueueInfo) queue_info;
decltype(&clGetContextInfo) context_info;
decltype(&clGetEventInfo) event_info;
decltype(&clGetMemObjectInfo) buffer_info;
cl_platform_id pocl;
std::array<MockGpu, 2> gpus;

template <class Answer, class Query, class Subject>
Answer ask(Query query, Subject subject, cl_uint name) {
  Answer answer{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): the answers are handles.
  opencl::check(query(subject, name, sizeof(Answer), &answer, nullptr), "answer the mock");
  return answer;
}

MockGpu& gpu_of(cl_device_id device) { return *std::ranges::find(gpus, device, &MockGpu::handle); }
MockGpu& gpu_of(cl_context context) {
  return gpu_of(ask<cl_device_id>(context_info, context, CL_CONTEXT_DEVICES));
}
MockGpu& gpu_of(cl_command_queue queue) {
  return gpu_of(ask<cl_device_id>(queue_info, queue, CL_QUEUE_DEVICE));
}

template <class Handle>
cl_int fault(Handle handle, std::string_view call) {
  const MockGpu& gpu = gpu_of(handle);
  return gpu.fault ? gpu.fault(call) : CL_SUCCESS;
}

cl_int queue_call(cl_command_queue queue, std::string_view call, cl_bool blocks) {
  MockGpu& gpu = gpu_of(queue);
  if (blocks != CL_FALSE && queue == gpu.work_queue) ++gpu.waits;
  return fault(queue, call);
}

cl_int answer_text(const std::string& text, void* value, size_t* size) {
  if (value != nullptr) std::memcpy(value, text.c_str(), text.size() + 1);
  if (size != nullptr) *size = text.size() + 1;
  return CL_SUCCESS;
}

bool answer_number(cl_device_id device, cl_uint name, size_t room, void* value) {
  const auto& numbers = gpu_of(device).numbers;
  if (!numbers.contains(name)) return false;
  const cl_ulong wide = numbers.at(name);
  const auto narrow = static_cast<cl_uint>(wide);
  std::memcpy(value, room == sizeof(narrow) ? static_cast<const void*>(&narrow) : &wide, room);
  return true;
}

void mock_descriptions(opencl::Api& api) {
  api.clGetPlatformIDs = [](cl_uint /*room*/, cl_platform_id* platforms, cl_uint* count) {
    if (platforms != nullptr) *platforms = pocl;
    if (count != nullptr) *count = 1;
    return CL_SUCCESS;
  };
  api.clGetDeviceInfo = [](cl_device_id device, cl_uint name, size_t room, void* value, size_t* size) {
    if (name == gpu_of(device).unanswered) return CL_OUT_OF_RESOURCES;
    if (gpu_of(device).texts.contains(name)) return answer_text(gpu_of(device).texts.at(name), value, size);
    if (answer_number(device, name, room, value)) return CL_SUCCESS;
    return real.clGetDeviceInfo(device, name, room, value, size);
  };
  api.clGetKernelWorkGroupInfo = [](cl_kernel kernel, cl_device_id device, cl_uint name, size_t room,
                                    void* value, size_t* size) {
    if (answer_number(device, name, room, value)) return CL_SUCCESS;
    return real.clGetKernelWorkGroupInfo(kernel, device, name, room, value, size);
  };
}

void mock_builds(opencl::Api& api) {
  api.clCreateProgramWithSource = [](cl_context context, auto... rest) {
    ++gpu_of(context).source_builds;
    return real.clCreateProgramWithSource(context, rest...);
  };
  api.clBuildProgram = [](cl_program program, cl_uint count, const cl_device_id* device, auto... rest) {
    if (gpu_of(*device).build_log) return CL_BUILD_PROGRAM_FAILURE;
    if (const cl_int status = fault(*device, "clBuildProgram")) return status;
    return real.clBuildProgram(program, count, device, rest...);
  };
  api.clGetProgramBuildInfo = [](cl_program program, cl_device_id device, cl_uint name, size_t room,
                                 void* value, size_t* size) {
    if (const auto& log = gpu_of(device).build_log) return answer_text(*log, value, size);
    return real.clGetProgramBuildInfo(program, device, name, room, value, size);
  };
}

void mock_memory(opencl::Api& api) {
  api.clCreateBuffer = [](cl_context context, cl_mem_flags flags, size_t bytes, void* host, cl_int* status) {
    ++gpu_of(context).buffers_made;
    *status = fault(context, "clCreateBuffer");
    return *status == CL_SUCCESS ? real.clCreateBuffer(context, flags, bytes, host, status) : nullptr;
  };
  api.clReleaseMemObject = [](cl_mem buffer) {
    ++gpu_of(ask<cl_context>(buffer_info, buffer, CL_MEM_CONTEXT)).buffers_released;
    return real.clReleaseMemObject(buffer);
  };
  api.clEnqueueMapBuffer = [](cl_command_queue queue, cl_mem buffer, cl_bool blocks, auto... rest) {
    if (queue == gpu_of(queue).work_queue) ++gpu_of(queue).waits;
    return real.clEnqueueMapBuffer(queue, buffer, blocks, rest...);
  };
}

void mock_queues(opencl::Api& api) {
  api.clEnqueueWriteBuffer = [](cl_command_queue queue, cl_mem buffer, cl_bool blocks, auto... rest) {
    if (const cl_int status = queue_call(queue, "clEnqueueWriteBuffer", blocks)) return status;
    return real.clEnqueueWriteBuffer(queue, buffer, blocks, rest...);
  };
  api.clEnqueueReadBuffer = [](cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                               size_t bytes, void* host, auto... rest) {
    if (const cl_int status = queue_call(queue, "clEnqueueReadBuffer", blocks)) return status;
    const bool spoils = gpu_of(queue).returns_wrong_values && bytes > 10000;
    const cl_int status =
        real.clEnqueueReadBuffer(queue, buffer, spoils ? CL_TRUE : blocks, offset, bytes, host, rest...);
    if (spoils) static_cast<std::byte*>(host)[2] ^= std::byte{0x40};
    return status;
  };
  api.clEnqueueNDRangeKernel = [](cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                                  const size_t* offset, auto... rest) {
    if (const cl_int status = fault(queue, "clEnqueueNDRangeKernel")) return status;
    MockGpu& gpu = gpu_of(queue);
    gpu.work_queue = queue;
    ++(offset != nullptr && *offset > 0 ? gpu.later_sub_launches : gpu.launches);
    return real.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, rest...);
  };
  api.clFinish = [](cl_command_queue queue) {
    const cl_int finished = real.clFinish(queue);
    const cl_int status = queue_call(queue, "clFinish", CL_TRUE);
    return status != CL_SUCCESS ? status : finished;
  };
  api.clWaitForEvents = [](cl_uint count, const cl_event* events) {
    auto* const queue = ask<cl_command_queue>(event_info, *events, CL_EVENT_COMMAND_QUEUE);
    if (const cl_int status = queue_call(queue, "clWaitForEvents", CL_TRUE)) return status;
    return real.clWaitForEvents(count, events);
  };
}

void find_pocl() {
  cl_uint count = 0;
  if (!real.problem.empty() || real.clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS)
    skip("there is no OpenCL");
  std::vector<cl_platform_id> platforms(count);
  opencl::check(real.clGetPlatformIDs(count, platforms.data(), nullptr), "list its platforms");
  const auto found = std::ranges::find(platforms, "Portable Computing Language", [](cl_platform_id platform) {
    return opencl::query_text(real.clGetPlatformInfo, platform, CL_PLATFORM_NAME);
  });
  if (found == platforms.end()) skip("PoCL is not installed");
  pocl = *found;
  cl_device_id devices[2] = {};
  opencl::check(real.clGetDeviceIDs(pocl, CL_DEVICE_TYPE_ALL, 2, devices, &count), "list its devices");
  if (count != 2) skip("this PoCL does not give two devices");
  gpus[0].handle = devices[0];
  gpus[1].handle = devices[1];
}

}  // namespace

std::array<MockGpu, 2>& mock_gpus() {
  if (pocl != nullptr) FAIL("run one case at a time, as CTest does");
  setenv("POCL_DEVICES", "pthread pthread", 1);
  setenv("CUDA_VISIBLE_DEVICES", "-1", 1);
  real = opencl::api();
  find_pocl();
  // PoCL has found its own cache by now, and keeps it.
  setenv("XDG_CACHE_HOME", "/dev/null", 1);

  const SharedLibrary loader("libOpenCL.so.1");
  queue_info = reinterpret_cast<decltype(queue_info)>(loader.symbol("clGetCommandQueueInfo"));
  context_info = reinterpret_cast<decltype(context_info)>(loader.symbol("clGetContextInfo"));
  event_info = reinterpret_cast<decltype(event_info)>(loader.symbol("clGetEventInfo"));
  buffer_info = reinterpret_cast<decltype(buffer_info)>(loader.symbol("clGetMemObjectInfo"));
  auto& api = const_cast<opencl::Api&>(opencl::api());
  mock_descriptions(api);
  mock_builds(api);
  mock_memory(api);
  mock_queues(api);
  return gpus;
}

}  // namespace kpconv::test
