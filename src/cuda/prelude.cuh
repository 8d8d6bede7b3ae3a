#pragma once

// The kernels' dialect in CUDA C++. Its counterpart is src/opencl/prelude.cl.

#include <cuda_runtime.h>

#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>

#define WITH_BASE_KERNELS
#define WITH_VARIANT_KERNELS
#define WITH_TRAINING_KERNELS

// Saying how many blocks share an SM sets a thread's registers; left to itself, ptxas spills to fit more.
#define KERNEL_SHARING(threads, blocks) __global__ __launch_bounds__(threads, blocks)
#define KERNEL(threads) KERNEL_SHARING(threads, 4)
#define FUNCTION __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define LOCAL_ARRAY __shared__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

// Local memory whose size the launch gives: one macro ends the parameters, and the other starts the body.
#define SCRATCH_PARAMETER(type, name)
#define SCRATCH(type, name) extern __shared__ type name[]

namespace kpconv::gpu {

using int64 = std::int64_t;
using uint64 = std::uint64_t;
using uint = unsigned int;

// A whole launch runs along x. A sub-launch runs along y, from this block on. Each translation
// unit would have its own, so every kernel belongs in that of kernels.cu.
__constant__ uint first_block;

FUNCTION int thread_index() { return static_cast<int>(threadIdx.x); }
FUNCTION int64 block_index() { return gridDim.y == 1 ? blockIdx.x : first_block + blockIdx.y; }
FUNCTION int64 item_index() { return block_index() * blockDim.x + threadIdx.x; }
FUNCTION void block_barrier() { __syncthreads(); }

FUNCTION void atomic_minimum(int* target, int value) { atomicMin(target, value); }
FUNCTION void atomic_set_bits(uint* target, uint bits) { atomicOr(target, bits); }

FUNCTION uint float_bits(float value) { return __float_as_uint(value); }
FUNCTION float bits_float(uint bits) { return __uint_as_float(bits); }
FUNCTION int leading_zeros(uint bits) { return __clz(static_cast<int>(bits)); }
FUNCTION int lowest_bit(uint bits) { return __ffs(static_cast<int>(bits)) - 1; }

// A caller's rows may be aligned for floats only.
FUNCTION bool fits_float4(const float* address) {
  return reinterpret_cast<std::uintptr_t>(address) % sizeof(float4) == 0;
}

FUNCTION bool rows_fit_float4(const float* first, int64 stride) {
  return fits_float4(first) && stride % 4 == 0;
}
FUNCTION float4 load_fitting_float4(const float* from) { return *reinterpret_cast<const float4*>(from); }

FUNCTION float4 load_float4(const float* from) {
  if (fits_float4(from)) return load_fitting_float4(from);
  return make_float4(from[0], from[1], from[2], from[3]);
}

FUNCTION void store_float4(float* to, float4 values) {
  if (fits_float4(to)) {
    *reinterpret_cast<float4*>(to) = values;
    return;
  }
  to[0] = values.x;
  to[1] = values.y;
  to[2] = values.z;
  to[3] = values.w;
}

FUNCTION float4 multiply_add(float factor, float4 values, float4 sum) {
  return make_float4(fmaf(factor, values.x, sum.x), fmaf(factor, values.y, sum.y),
                     fmaf(factor, values.z, sum.z), fmaf(factor, values.w, sum.w));
}

FUNCTION float divide_by_count(float sum, int count) { return __fdiv_rn(sum, static_cast<float>(count)); }

}  // namespace kpconv::gpu
