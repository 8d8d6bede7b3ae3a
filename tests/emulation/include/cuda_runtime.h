#pragma once

// As much of CUDA C++ as src/cuda/prelude.cuh and the kernels use, on the host.

#include <algorithm>
#include <bit>
#include <cmath>

#include "emulation/machine.hpp"

// nvcc has given the same names to the library.
#define __global__ static
#define __device__
#define __constant__ static
#define __forceinline__ inline
#define __launch_bounds__(threads, blocks)
// One block runs at a time.
#define __shared__ static

struct alignas(16) float4 {
  float x, y, z, w;
};

struct Dimensions {
  unsigned x = 0;
  unsigned y = 0;
};

inline Dimensions gridDim;
inline Dimensions blockDim;
inline Dimensions blockIdx;
#define threadIdx (Dimensions{static_cast<unsigned>(kpconv::emulation::current_thread())})

using std::exp, std::fabs, std::floor, std::fmax, std::log, std::max, std::min, std::sqrt;

inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
inline float4 __ldg(const float4* from) { return *from; }
inline void __syncthreads() { kpconv::emulation::wait_for_block(); }
inline void atomicMin(int* target, int value) { *target = std::min(*target, value); }
inline void atomicOr(unsigned* target, unsigned bits) { *target |= bits; }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline int __clz(int bits) { return std::countl_zero(static_cast<unsigned>(bits)); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline float __fdiv_rn(float dividend, float divisor) { return dividend / divisor; }
