// What src/cuda/kernels.cu compiles, with a model in place of cuda/ptx.cuh.

#include "emulation/kernels.hpp"

#include <stdexcept>
#include <tuple>

#include "cuda/prelude.cuh"

namespace kpconv::gpu {

alignas(16) std::byte scratch_memory[max_local_bytes];
#undef SCRATCH
#define SCRATCH(type, name) auto* const name = reinterpret_cast<type*>(scratch_memory)

#include "gpu/kernels/all.cl"

FUNCTION void require_tensor_cores() {}
FUNCTION uint round_to_tf32(float value) { return float_bits(emulation::cvt_rna_tf32(value)); }

void mma_m16n8k8(float4& c, const uint (&a)[4], const uint (&b)[2]) {
  emulation::Registers registers{{a[0], a[1], a[2], a[3]}, {b[0], b[1]}, {c.x, c.y, c.z, c.w}};
  emulation::multiply_with_warp(registers, emulation::Factors::tf32);
  c = {registers.c[0], registers.c[1], registers.c[2], registers.c[3]};
}

}  // namespace kpconv::gpu

#include "cuda/tensor_gemm.cuh"

namespace kpconv::emulation {
namespace {

template <class T>
T take(const KernelArguments& arguments, int index) {
  constexpr size_t size = sizeof(T);  // NOLINT(bugprone-sizeof-expression): T may be a pointer
  if (!arguments.sizes.empty() && arguments.sizes[index] != size)
    throw std::logic_error("a kernel's argument has the wrong size");
  T value;
  std::memcpy(&value, arguments.values[index], size);
  return value;
}

template <class... Parameters>
std::function<void()> bind_arguments(void (*kernel)(Parameters...), const KernelArguments& arguments) {
  if (!arguments.sizes.empty() && arguments.sizes.size() != sizeof...(Parameters))
    throw std::logic_error("a kernel has the wrong arguments");
  int index = 0;
  return [kernel, values = std::tuple<Parameters...>{take<Parameters>(arguments, index++)...}] {
    std::apply(kernel, values);
  };
}

}  // namespace

std::function<void()> bind_kernel(gpu::Kernel kernel, gpu::LaunchConfig config,
                                  const KernelArguments& arguments, TensorCore core) {
  using Binder = std::function<void()> (*)(const KernelArguments&);
#define KPCONV_BINDER(name) [](const KernelArguments& given) { return bind_arguments(gpu::name, given); },
  static const Binder binders[] = {KPCONV_ALL_KERNELS(KPCONV_BINDER)};
#undef KPCONV_BINDER
  return [config, core, call = binders[static_cast<size_t>(kernel)](arguments)] {
    gridDim = {static_cast<unsigned>(config.blocks), 1};
    blockDim = {static_cast<unsigned>(config.threads), 1};
    for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) run_block(config.threads, core, call);
  };
}

}  // namespace kpconv::emulation
