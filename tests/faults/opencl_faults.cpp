// OpenCL GPUs that are too small, too old, wrong or lost.

#include "faults/mock_opencl.hpp"
#include "faults/warnings.hpp"
#include "operators/matrices.hpp"

namespace kpconv::test {
namespace {

constexpr int64_t mebibyte = 1 << 20;

/// "opencl:0" must be refused by name and passed over by `auto`, both times with the problem and the advice.
void check_passed_over(const std::string& problem, const std::string& advice) {
  check_error(ErrorCode::device_unavailable, {problem, advice}, [] { Context{"opencl:0"}; });
  Warnings warnings;
  CHECK(warnings.open("auto").device().id == "opencl:1");
  warnings.check_mention({"opencl:0", problem, advice});
}

std::vector<int32_t> pick_rows(Context& context) {
  const Floats scores = Floats::Identity(3, 3);
  const Ints rows = table({{2}, {0}});
  const Array<float> picked = nearest_upsample(context, view(scores), view(rows));
  return {picked.begin(), picked.end()};
}

const std::vector<int32_t> right_rows{0, 0, 1, 1, 0, 0};

}  // namespace

TEST_CASE("auto: an OpenCL GPU is taken unless it computes wrong values") {
  auto& gpus = mock_gpus();
  Warnings warnings;
  CHECK(warnings.open("auto").device().id == "opencl:0");
  CHECK(warnings.text.empty());

  gpus[0].returns_wrong_values = true;
  CHECK(warnings.open("auto").device().id == "opencl:1");
  warnings.check_mention({"opencl:0", "failed its check"});

  gpus[1].returns_wrong_values = true;
  CHECK(warnings.open("auto").device().id == "cpu");
  warnings.check_mention({"opencl:1"});
}

TEST_CASE("faults: a device that does not answer hides no other") {
  mock_gpus()[0].unanswered = CL_DEVICE_AVAILABLE;
  check_passed_over("OpenCL", "newer OpenCL driver");
}

TEST_CASE("faults: a driver with too old a language") {
  mock_gpus()[0].texts[CL_DEVICE_OPENCL_C_VERSION] = "OpenCL C 1.1 Mesa";
  check_passed_over("1.2 is needed", "newer OpenCL driver");
}

TEST_CASE("faults: a build failure shows the cause in its log") {
  MockGpu& gpu = mock_gpus()[0];
  gpu.build_log = "Compiling\nrows.cl:7:1: error: no such type\n  int64 row;\n1 error generated.\n";
  check_passed_over("(rows.cl:7:1: error: no such type)", "newer driver");
  gpu.build_log = "Out of registers\n";
  check_passed_over("(Out of registers)", "newer driver");
  gpu.build_log = "\n";
  check_passed_over("its log is empty", "newer driver");
}

TEST_CASE("limits: a device with small work-groups") {
  mock_gpus()[0].numbers[CL_DEVICE_MAX_WORK_GROUP_SIZE] = 64;
  check_passed_over("work-groups hold 64", "another device");
}

TEST_CASE("limits: a kernel that as built does not fit its device") {
  MockGpu& gpu = mock_gpus()[0];
  gpu.numbers[CL_KERNEL_WORK_GROUP_SIZE] = 32;
  check_passed_over("items, and the device allows it 32", "another device");
  gpu.numbers.erase(CL_KERNEL_WORK_GROUP_SIZE);

  gpu.numbers[CL_DEVICE_LOCAL_MEM_SIZE] = 65536;
  gpu.numbers[CL_KERNEL_LOCAL_MEM_SIZE] = 65537;
  check_passed_over("local memory of 65537 bytes", "another device");
}

TEST_CASE("limits: the largest allocation and the device's memory") {
  MockGpu& gpu = mock_gpus()[0];
  gpu.numbers[CL_DEVICE_MAX_MEM_ALLOC_SIZE] = 128 * mebibyte;
  gpu.numbers[CL_DEVICE_GLOBAL_MEM_SIZE] = 200 * mebibyte;
  Context context("opencl:0");
  check_error(ErrorCode::out_of_memory, {"opencl:0", "above 128 MiB", "fewer points"},
              [&] { context.allocate<std::byte>(128 * mebibyte + 1, 1); });
  const auto kept = context.allocate<std::byte>(128 * mebibyte, 1);
  check_error(ErrorCode::out_of_memory, {"opencl:0", "96 MiB more", "fewer points"},
              [&] { context.allocate<std::byte>(96 * mebibyte, 1); });
  CHECK(pick_rows(context) == right_rows);
}

TEST_CASE("faults: out of memory at an allocation") {
  MockGpu& gpu = mock_gpus()[0];
  Context context("opencl:0");
  gpu.fail("clCreateBuffer", CL_MEM_OBJECT_ALLOCATION_FAILURE);
  check_error(ErrorCode::out_of_memory, {"opencl:0", "close other programs"}, [&] { pick_rows(context); });
  Warnings warnings;
  CHECK(warnings.open("auto").device().id == "opencl:1");
  warnings.check_mention({"opencl:0", "out of memory"});
  gpu.fault = nullptr;
  CHECK(pick_rows(context) == right_rows);
}

TEST_CASE("faults: out of memory at a buffer's first use") {
  MockGpu& gpu = mock_gpus()[0];
  Context context("opencl:0");
  context.allocate<std::byte>(mebibyte, 1);
  // There is room once that idle block is gone.
  gpu.fault = [&](std::string_view call) {
    return call == "clEnqueueNDRangeKernel" && gpu.buffers_released == 0 ? CL_MEM_OBJECT_ALLOCATION_FAILURE
                                                                         : CL_SUCCESS;
  };
  CHECK(pick_rows(context) == right_rows);
  CHECK(gpu.buffers_released > 0);
  gpu.fail("clEnqueueNDRangeKernel", CL_MEM_OBJECT_ALLOCATION_FAILURE);
  check_error(ErrorCode::out_of_memory, {"fewer points"}, [&] { pick_rows(context); });
}

TEST_CASE("faults: a lost device at each call that can tell") {
  MockGpu& gpu = mock_gpus()[0];
  for (const auto& [call, status] : {std::pair{"clEnqueueWriteBuffer", CL_DEVICE_NOT_AVAILABLE},
                                     {"clEnqueueNDRangeKernel", CL_OUT_OF_RESOURCES},
                                     {"clEnqueueReadBuffer", CL_OUT_OF_RESOURCES},
                                     {"clFinish", CL_INVALID_COMMAND_QUEUE},
                                     {"clWaitForEvents", CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST}}) {
    CAPTURE(call);
    Context context("opencl:0");
    gpu.fail(call, status);
    check_error(ErrorCode::device_failure, {"reset", "or use"}, [&] { pick_rows(context); });
    Warnings warnings;
    CHECK(warnings.open("auto").device().id == "opencl:1");
    warnings.check_mention({"opencl:0", "reset"});
  }
  CHECK(gpu.buffers_released == gpu.buffers_made);
}

}  // namespace kpconv::test
