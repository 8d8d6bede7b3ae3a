#pragma once

// The PTX that CUDA's own kernels use. tests/emulation has a model of this file.

#include <cuda_runtime.h>

#include <cstdint>

#define DEVICE __device__ __forceinline__
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

// An older architecture needs the kernels' symbols, and never launches them. The compiler drops what follows.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#define AMPERE_ASM(...) (__trap(), __builtin_unreachable())
#else
#define AMPERE_ASM(...) asm volatile(__VA_ARGS__)
#endif

// Indexing a parameter would otherwise copy it to local memory.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#define GRID_CONSTANT
#else
#define GRID_CONSTANT __grid_constant__
#endif

namespace kpconv::cuda {
namespace {

DEVICE void require_ampere() { AMPERE_ASM(""); }

// Two numbers in one word, the first in its low half.
DEVICE unsigned pack_float16([[maybe_unused]] float first, [[maybe_unused]] float second) {
  unsigned word = 0;
  AMPERE_ASM("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
  return word;
}

DEVICE unsigned pack_bfloat16([[maybe_unused]] float first, [[maybe_unused]] float second) {
  unsigned word = 0;
  AMPERE_ASM("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
  return word;
}

DEVICE float from_float16(std::uint16_t bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

DEVICE float approximate_sqrt(float value) {
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
}

#define MMA(type)                                                                   \
  AMPERE_ASM("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
             ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
             : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                       \
             : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

// c [16, 8] += a [16, 16] · b [16, 8], for the whole warp.
DEVICE void mma_float16([[maybe_unused]] float (&c)[4], [[maybe_unused]] const unsigned (&a)[4],
                        [[maybe_unused]] const unsigned (&b)[2]) {
  MMA("f16");
}

DEVICE void mma_bfloat16([[maybe_unused]] float (&c)[4], [[maybe_unused]] const unsigned (&a)[4],
                         [[maybe_unused]] const unsigned (&b)[2]) {
  MMA("bf16");
}
#undef MMA

// Lanes 8i to 8i + 7 name the 16-byte rows of matrix i, in shared memory.
DEVICE void ldmatrix([[maybe_unused]] unsigned (&a)[4], const unsigned* row) {
  [[maybe_unused]] const auto address = static_cast<unsigned>(__cvta_generic_to_shared(row));
  AMPERE_ASM("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
             : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
             : "r"(address)
             : "memory");
}

// The same, with each matrix transposed.
DEVICE void ldmatrix_transposed([[maybe_unused]] unsigned (&a)[4], const unsigned* row) {
  [[maybe_unused]] const auto address = static_cast<unsigned>(__cvta_generic_to_shared(row));
  AMPERE_ASM("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
             : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
             : "r"(address)
             : "memory");
}

// The shared memory whose size the launch gives.
DEVICE unsigned* dynamic_shared() {
  extern __shared__ uint4 words[];
  return reinterpret_cast<unsigned*>(words);
}

// An address as that of a vector, for which it must be aligned.
template <class Vector>
DEVICE Vector& vector_at(const void* address) {
  return *static_cast<Vector*>(const_cast<void*>(address));
}

}  // namespace
}  // namespace kpconv::cuda
