#pragma once

/// PoCL's devices dressed up as GPUs that can misbehave. The mock takes the place of the loader's functions
/// in the library's table, and passes calls on to them.

#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "opencl/api.hpp"

namespace kpconv::test {

struct MockGpu {
  cl_device_id handle = nullptr;

  /// Answers to `clGetDeviceInfo` and `clGetKernelWorkGroupInfo`, in place of PoCL's.
  std::map<cl_uint, cl_ulong> numbers{{CL_DEVICE_TYPE, CL_DEVICE_TYPE_GPU}};
  std::map<cl_uint, std::string> texts;
  cl_uint unanswered = 0;  ///< A question to `clGetDeviceInfo` that fails.
  /// Makes each build fail with this log.
  std::optional<std::string> build_log;
  bool returns_wrong_values = false;
  /// Sees each call that allocates, builds, queues or waits, by name. Any status but success fails the call.
  std::function<cl_int(std::string_view call)> fault;

  std::atomic<int> source_builds{0};
  std::atomic<int> buffers_made{0};
  std::atomic<int> buffers_released{0};
  std::atomic<int> launches{0};
  std::atomic<int> later_sub_launches{0};
  /// Calls that blocked on the queue which last took a kernel.
  std::atomic<int> waits{0};
  std::atomic<cl_command_queue> work_queue{nullptr};

  /// From now on, `call` fails with `status`.
  void fail(std::string call, cl_int status) {
    fault = [call = std::move(call), status](std::string_view name) {
      return name == call ? status : CL_SUCCESS;
    };
  }
};

/// Makes these the machine's only GPUs, "opencl:0" and "opencl:1", with no cache folder that can be written.
/// Call it before anything lists devices. Skips the test without PoCL.
std::array<MockGpu, 2>& mock_gpus();

}  // namespace kpconv::test
