// A caller's own CUDA memory and stream, through the C interface.

#include <kpconv/kpconv.h>

#include "faults/fake_cuda.hpp"
#include "support/catch.hpp"

namespace kpconv::test {

TEST_CASE_METHOD(WithFakeCuda, "C: device matrices are used in place on the caller's stream") {
  constexpr int64_t count = 100000;
  cudaStream_t stream = nullptr;
  void* features = nullptr;
  void* normalized = nullptr;
  REQUIRE(cudaSetDevice(1) == cudaSuccess);
  REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
  REQUIRE(cudaMalloc(&features, count * sizeof(float)) == cudaSuccess);
  REQUIRE(cudaMalloc(&normalized, count * sizeof(float)) == cudaSuccess);
  REQUIRE(cudaSetDevice(0) == cudaSuccess);

  void* const given_stream = stream;
  const kpconv_context_options options{
      .size = sizeof options, .device = "cuda:1", .cuda_stream = &given_stream};
  kpconv_context* context = nullptr;
  REQUIRE(kpconv_context_create(&options, &context) == KPCONV_OK);
  const kpconv_matrix in{features, count, 1, 0, KPCONV_FLOAT32, KPCONV_DEVICE};
  const kpconv_matrix out{normalized, count, 1, 0, KPCONV_FLOAT32, KPCONV_DEVICE};
  cuda.kernels.clear();
  cuda.bytes_uploaded = 0;
  REQUIRE(kpconv_group_norm(context, &in, 1, nullptr, &out) == KPCONV_OK);
  CHECK(cuda.current_device == 0);
  CHECK(cuda.kernels.empty());
  REQUIRE(cudaStreamSynchronize(stream) == cudaSuccess);
  CHECK(!cuda.kernels.empty());
  CHECK(cuda.bytes_uploaded == 0);

  kpconv_context_destroy(context);
  REQUIRE(cudaSetDevice(1) == cudaSuccess);
  CHECK(cudaFree(features) == cudaSuccess);
  CHECK(cudaFree(normalized) == cudaSuccess);
  CHECK(cudaStreamDestroy(stream) == cudaSuccess);
}

}  // namespace kpconv::test
