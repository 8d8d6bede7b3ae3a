#pragma once

// As much of CUDA C++ as the kernels use, on the host.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <utility>

#include "emulation/machine.hpp"

// nvcc has given the same names to the library.
#define __global__ static
#define __device__
#define __constant__ static
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// One block runs at a time.
#define __shared__ static

struct alignas(16) float4 {
  float x, y, z, w;
};

struct alignas(8) float2 {
  float x, y;
};

struct alignas(16) ulonglong2 {
  unsigned long long x, y;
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
inline float __fdividef(float dividend, float divisor) { return dividend / divisor; }
inline float __saturatef(float value) { return value > 0 ? std::min(value, 1.0F) : 0; }
#define __expf std::exp
inline int __double2int_rd(double value) { return static_cast<int>(std::floor(value)); }
inline int __popc(unsigned bits) { return std::popcount(bits); }
inline int __ldcg(const int* from) { return *from; }
inline void __threadfence() {}
inline void atomicOr(int* target, int bits) { *target |= bits; }
inline int atomicAdd(int* target, int value) { return std::exchange(*target, *target + value); }
inline int __syncthreads_or(bool vote) { return kpconv::emulation::wait_for_block(vote) ? 1 : 0; }

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  unsigned result = 0;
  for (int i = 0; i < 4; ++i)
    result |= ((std::uint64_t{high} << 32 | low) >> 8 * (selectors >> 4 * i & 7) & 255) << 8 * i;
  return result;
}

namespace kpconv::emulation {

template <class T>
struct Shuffle {
  static void run(std::span<Shuffle* const, lanes> warp, const TensorCore& /*core*/) {
    for (Shuffle* lane : warp) lane->result = warp[lane->source]->value;
  }
  T value;
  int source;
  T result{};
};

struct Ballot {
  static void run(std::span<Ballot* const, lanes> warp, const TensorCore& /*core*/) {
    unsigned votes = 0;
    for (int lane = 0; lane < lanes; ++lane) votes |= warp[lane]->bits << lane;
    for (Ballot* lane : warp) lane->bits = votes;
  }
  unsigned bits;
};

}  // namespace kpconv::emulation

// Every kernel names the whole warp.
template <class T>
T __shfl_sync(unsigned /*mask*/, T value, int source) {
  kpconv::emulation::Shuffle<T> own{value, source & 31};
  kpconv::emulation::with_warp(own);
  return own.result;
}

inline int __shfl_up_sync(unsigned mask, int value, int distance) {
  const int lane = kpconv::emulation::current_thread() % 32;
  return __shfl_sync(mask, value, lane < distance ? lane : lane - distance);
}

inline unsigned __ballot_sync(unsigned /*mask*/, bool vote) {
  kpconv::emulation::Ballot own{vote ? 1U : 0U};
  kpconv::emulation::with_warp(own);
  return own.bits;
}

inline void __syncwarp() {
  kpconv::emulation::wait_for_warp([](auto, const auto&) {}, nullptr);
}
