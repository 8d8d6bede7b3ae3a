// Runs the operators on the caller's own device memory and CUDA stream. No nvcc is needed to compile this.

#include <cuda_runtime_api.h>

#include <iostream>
#include <stdexcept>
#include <vector>

#include <kpconv/kpconv.hpp>

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// A matrix in memory from CUDA, filled in the stream's order.
kpconv::View<float> upload(const std::vector<float>& values, std::int64_t cols, cudaStream_t stream) {
  void* memory = nullptr;
  const std::size_t bytes = values.size() * sizeof(float);
  check(cudaMalloc(&memory, bytes));
  check(cudaMemcpyAsync(memory, values.data(), bytes, cudaMemcpyHostToDevice, stream));
  return {static_cast<float*>(memory), static_cast<std::int64_t>(values.size()) / cols, cols,
          kpconv::Memory::device};
}

void convolve_on(cudaStream_t stream) {
  kpconv::ContextOptions options;
  options.device = "cuda:0";
  options.cuda_stream = stream;
  kpconv::Context context(options);

  const auto points = upload({0, 0, 0, 0.5f, 0, 0}, 3, stream);
  const auto features = upload({2, 4}, 1, stream);
  const auto kernel_points = upload({0, 0, 0}, 3, stream);
  const auto weights = upload({1}, 1, stream);
  const auto out = upload({0, 0}, 1, stream);

  // The table stays on the device, because the points are there.
  const auto table = kpconv::radius_search(context, points, points, /*radius=*/1.0, /*max_neighbors=*/2);
  kpconv::convolve(context, points, points, table, features, kernel_points, weights, /*extent=*/1.0, {}, out);

  // Work queued on the same stream sees the result.
  float result[2];
  check(cudaMemcpyAsync(result, out.data, sizeof(result), cudaMemcpyDeviceToHost, stream));
  check(cudaStreamSynchronize(stream));
  std::cout << result[0] << ' ' << result[1] << '\n';
  for (const auto& view : {points, features, kernel_points, weights, out}) check(cudaFree(view.data));
}

}  // namespace

int main() try {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess || count == 0) {
    std::cerr << "this machine has no CUDA device\n";
    return 1;
  }
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  convolve_on(stream);
  check(cudaStreamDestroy(stream));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
