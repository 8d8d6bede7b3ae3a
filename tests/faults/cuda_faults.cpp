// CUDA GPUs that are too old, full or lost.

#include "faults/fake_cuda.hpp"
#include "faults/warnings.hpp"
#include "operators/matrices.hpp"

namespace kpconv::test {
namespace {

void check_auto_moves_on(const std::string& problem, const std::string& advice) {
  Warnings warnings;
  CHECK_FALSE(warnings.open("auto").device().id.starts_with("cuda"));
  warnings.check_mention({"cuda", problem, advice});
}

void check_passed_over(const std::string& problem, const std::string& advice) {
  check_error(ErrorCode::device_unavailable, {problem, advice}, [] { Context{"cuda"}; });
  check_auto_moves_on(problem, advice);
}

void round_trip(Context& context) {
  const Floats values = random_floats(100000, 3, 1, 1);
  const auto on_device = context.to_device(view(values));
  check_equal(as_eigen(context.to_host(on_device.view())), values);
}

}  // namespace

TEST_CASE_METHOD(WithFakeCuda, "auto: a machine with no NVIDIA driver gets no warning") {
  cuda.driver_version = 0;
  Warnings warnings;
  warnings.open("auto");
  CHECK(warnings.text.find("cuda") == std::string::npos);
}

TEST_CASE_METHOD(WithFakeCuda, "faults: a driver too old for the runtime") {
  cuda.driver_version = 11080;
  check_passed_over("supports CUDA 11.8", "install a driver");
}

TEST_CASE_METHOD(WithFakeCuda, "faults: a driver too old for the build's PTX") {
  cuda.faults["cudaFuncGetAttributes"] = cudaErrorUnsupportedPtxVersion;
  check_passed_over("this build uses", "install a driver");
}

TEST_CASE_METHOD(WithFakeCuda, "faults: a card too old for the build") {
  cuda.architecture = 35;
  check_passed_over("compute capability 3.5", "OpenCL");
}

TEST_CASE_METHOD(WithFakeCuda, "faults: a card that the build has no code for") {
  cuda.faults["cudaFuncGetAttributes"] = cudaErrorNoKernelImageForDevice;
  check_passed_over("no code for this GPU", "CMAKE_CUDA_ARCHITECTURES");
}

TEST_CASE_METHOD(WithFakeCuda, "faults: too little memory to open a device") {
  for (const char* call :
       {"cudaSetDevice", "cudaStreamCreateWithFlags", "cudaMemPoolCreate", "cudaEventCreateWithFlags"}) {
    cuda.faults = {{call, cudaErrorMemoryAllocation}};
    check_passed_over("out of memory", "close other programs");
  }
}

TEST_CASE_METHOD(WithFakeCuda, "faults: out of memory and then room again") {
  Context context("cuda:1");
  cuda.device_bytes_left = 0;
  check_error(ErrorCode::out_of_memory, {"cuda:1", "close other programs"}, [&] { round_trip(context); });
  check_auto_moves_on("out of memory", "close other programs");

  // Room for the array, and not for a chunk's mirror.
  cuda.device_bytes_left = 2 << 20;
  cuda.pinned_bytes_left = 0;
  check_error(ErrorCode::out_of_memory, {"page-locked", "close other programs"},
              [&] { round_trip(context); });
  cuda.pinned_bytes_left = SIZE_MAX;
  round_trip(context);
}

TEST_CASE_METHOD(WithFakeCuda, "faults: a lost device at each call that can tell") {
  for (const char* call : {"*", "cudaMallocFromPoolAsync", "cudaMalloc", "cudaHostAlloc", "cudaMemcpyAsync",
                           "cudaEventRecord", "cudaStreamWaitEvent", "cudaStreamSynchronize"}) {
    CAPTURE(call);
    cuda.faults.clear();
    Context context("cuda");
    cuda.faults[call] = cudaErrorUnknown;
    check_error(ErrorCode::device_failure, {"lost or reset", "start the program again"},
                [&] { round_trip(context); });
  }
  cuda.faults = {{"cudaMemcpyAsync", cudaErrorLaunchTimeout}};
  check_auto_moves_on("watchdog", "start the program again");
}

}  // namespace kpconv::test
