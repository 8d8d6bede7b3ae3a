// What only CUDA has: the caller's pointers, streams and current device.

#include <cuda_runtime_api.h>

#include "cuda/status.hpp"
#include "operators/oracle.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

void need_gpus(int count) {
  int usable = 0;
  for (const DeviceInfo& device : devices()) usable += device.usable && device.id.starts_with("cuda") ? 1 : 0;
  if (usable < count) skip_even_in_ci("this needs " + std::to_string(count) + " usable CUDA device(s)");
}

int current_device() {
  int device = -1;
  REQUIRE(cudaGetDevice(&device) == cudaSuccess);
  return device;
}

cudaStream_t make_stream() {
  cudaStream_t stream = nullptr;
  REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
  return stream;
}

}  // namespace

TEST_CASE("cuda: each fault names its remedy", "[host]") {
  const auto says = [](cudaError_t status, int driver, const std::string& problem,
                       const std::string& advice) {
    const cuda::Diagnosis diagnosis = cuda::diagnose(status, driver);
    INFO(diagnosis.problem << "; " << diagnosis.advice);
    CHECK(diagnosis.problem.find(problem) != std::string::npos);
    CHECK(diagnosis.advice.find(advice) != std::string::npos);
  };
  says(cudaErrorInsufficientDriver, 0, "no NVIDIA driver", "install a driver");
  says(cudaErrorInsufficientDriver, 11080, "supports CUDA 11.8", "install a driver");
  says(cudaErrorStubLibrary, 0, "stub", "LD_LIBRARY_PATH");
  says(cudaErrorNoDevice, CUDART_VERSION, "no GPU", "CUDA_VISIBLE_DEVICES");
  says(cudaErrorNoKernelImageForDevice, CUDART_VERSION, "no code", "CMAKE_CUDA_ARCHITECTURES");
  says(cudaErrorECCUncorrectable, CUDART_VERSION, "cudaErrorECCUncorrectable", "nvidia-smi");
}

TEST_CASE("cuda: work follows the caller's stream and takes unaligned pointers", "[large]") {
  need_gpus(1);
  const Floats features = random_floats(100000, 36, 1, 1);
  const Floats weights = random_floats(36, 20, 1, 2);
  Floats found(features.rows(), weights.cols());
  const size_t input_bytes = features.size() * sizeof(float);
  const size_t output_bytes = found.size() * sizeof(float);
  void* memory = nullptr;
  REQUIRE(cudaMalloc(&memory, sizeof(float) + input_bytes + output_bytes) == cudaSuccess);
  float* in = static_cast<float*>(memory) + 1;
  float* out = in + features.size();
  cudaStream_t stream = make_stream();
  {
    Context context(ContextOptions{.cuda_stream = stream});
    REQUIRE(cudaMemcpyAsync(in, features.data(), input_bytes, cudaMemcpyHostToDevice, stream) == cudaSuccess);
    linear(context, View<const float>(in, features.rows(), features.cols(), Memory::device), view(weights),
           {}, View<float>(out, found.rows(), found.cols(), Memory::device));
    REQUIRE(cudaMemcpyAsync(found.data(), out, output_bytes, cudaMemcpyDeviceToHost, stream) == cudaSuccess);
    REQUIRE(cudaStreamSynchronize(stream) == cudaSuccess);
  }
  check_close(found, oracle::linear(features, weights, {}));
  CHECK(cudaStreamDestroy(stream) == cudaSuccess);
  CHECK(cudaFree(memory) == cudaSuccess);
}

TEST_CASE("cuda: GPU 1 works while GPU 0 stays current", "[large]") {
  need_gpus(2);
  REQUIRE(cudaSetDevice(0) == cudaSuccess);
  const Floats points = random_floats(500, 3, 1, 1);
  {
    Context context("cuda:1");
    const auto device_points = context.to_device(view(points));
    const auto neighbors = radius_search(context, device_points, device_points, 0.4, 16);
    CHECK(current_device() == 0);
    cudaPointerAttributes attributes{};
    REQUIRE(cudaPointerGetAttributes(&attributes, neighbors.data()) == cudaSuccess);
    CHECK(attributes.device == 1);
    check_equal(as_eigen(context.to_host(neighbors.view())), oracle::radius_search(points, points, 0.4, 16));
  }
  CHECK(current_device() == 0);

  cudaStream_t stream = make_stream();
  check_error(ErrorCode::invalid_argument, {"not a stream of cuda:1"},
              [&] { Context(ContextOptions{.device = "cuda:1", .cuda_stream = stream}); });
  CHECK(current_device() == 0);
  CHECK(cudaStreamDestroy(stream) == cudaSuccess);
}

}  // namespace kpconv::test
