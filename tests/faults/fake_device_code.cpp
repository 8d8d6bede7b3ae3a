// In place of what nvcc compiles, so that the fake can run kernels in the emulator.

#include "cuda/device_code.hpp"
#include "emulation/kernels.hpp"
#include "faults/fake_cuda.hpp"

namespace kpconv::cuda {

const Kernels& compiled_kernels() { return emulation::typed_kernels(); }
const void* kernel_address(gpu::Kernel kernel) { return &gpu::kernel_names[static_cast<size_t>(kernel)]; }
const void* first_block_symbol() { return gpu::kernel_names; }
int oldest_architecture() { return 75; }

cudaError_t sort_pairs(Workspace& workspace, SortBuffers<uint32_t>& keys, SortBuffers<int32_t>& values,
                       int count, int bits, cudaStream_t stream) {
  if (workspace.data == nullptr) return cudaSuccess;
  return test::enqueue_kernel(stream,
                              [=] { emulation::sort_pairs(keys.sides[0], values.sides[0], count, bits); });
}

cudaError_t exclusive_sum(Workspace& workspace, int32_t* values, int count, cudaStream_t stream) {
  if (workspace.data == nullptr) return cudaSuccess;
  return test::enqueue_kernel(stream, [=] { emulation::exclusive_sum(values, count); });
}

}  // namespace kpconv::cuda

namespace kpconv::test {

std::function<void()> bind_kernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                  size_t shared_bytes) {
  const auto* const name = static_cast<const char* const*>(kernel);
  if (!std::less()(name, std::begin(gpu::kernel_names)) && std::less()(name, std::end(gpu::kernel_names))) {
    return emulation::bind_kernel(static_cast<gpu::Kernel>(name - gpu::kernel_names),
                                  {grid.x, static_cast<int>(block.x), shared_bytes}, {arguments});
  }
  // A typed kernel's one argument lies in its `Launch`, which knows how to call it.
  cuda::Launch launch = *reinterpret_cast<const cuda::Launch*>(static_cast<std::byte*>(arguments[0]) -
                                                               offsetof(cuda::Launch, params));
  launch.kernel = kernel;
  launch.blocks = static_cast<int>(grid.x);
  launch.threads = static_cast<int>(block.x);
  launch.shared_bytes = static_cast<int>(shared_bytes);
  return [launch] { emulation::run_launch(launch, {}); };
}

}  // namespace kpconv::test
