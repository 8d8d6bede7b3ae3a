#pragma once

// A model of src/cuda/kernels/ptx.cuh, from the PTX ISA.

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

#define DEVICE inline
#define UNROLLED
#define ROLLED
#define GRID_CONSTANT

namespace kpconv::cuda {
namespace {

unsigned* shared_words = nullptr;

template <class Vector>
Vector& vector_at(const void* address) {
  if (reinterpret_cast<std::uintptr_t>(address) % alignof(Vector) != 0) {
    std::fputs("a kernel moves a vector that is not aligned\n", stderr);
    std::abort();
  }
  return *static_cast<Vector*>(const_cast<void*>(address));
}

void require_ampere() {}
unsigned* dynamic_shared() { return shared_words; }

unsigned pack_float16(float first, float second) {
  return emulation::cvt_rn_f16(first) | unsigned{emulation::cvt_rn_f16(second)} << 16;
}

unsigned pack_bfloat16(float first, float second) {
  return emulation::cvt_rn_bf16(first) | unsigned{emulation::cvt_rn_bf16(second)} << 16;
}

float from_float16(std::uint16_t bits) { return emulation::cvt_f32_f16(bits); }

// The ISA allows an error of 2⁻²³. This makes it wherever the root is not a float.
float approximate_sqrt(float value) {
  const float root = std::sqrt(value);
  return double{root} * root == value ? root : root * (1 + 0x1p-23F);
}

void mma(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2], emulation::Factors factors) {
  emulation::Registers registers{{a[0], a[1], a[2], a[3]}, {b[0], b[1]}, {c[0], c[1], c[2], c[3]}};
  emulation::multiply_with_warp(registers, factors);
  std::copy_n(registers.c, 4, c);
}

void mma_float16(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
  mma(c, a, b, emulation::Factors::float16);
}
void mma_bfloat16(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
  mma(c, a, b, emulation::Factors::bfloat16);
}

template <bool Transposed>
struct LoadMatrices {
  struct alignas(16) Row {
    std::uint16_t values[8];
  };

  static void run(std::span<LoadMatrices* const, emulation::lanes> warp,
                  const emulation::TensorCore& /*core*/) {
    for (int lane = 0; lane < emulation::lanes; ++lane) {
      for (int matrix = 0; matrix < 4; ++matrix) {
        const auto at = [&](int i) -> unsigned {
          const int major = lane / 4, minor = lane % 4 * 2 + i;
          return vector_at<const Row>(warp[8 * matrix + (Transposed ? minor : major)]->row)
              .values[Transposed ? major : minor];
        };
        warp[lane]->registers[matrix] = at(0) | at(1) << 16;
      }
    }
  }

  unsigned* registers;
  const unsigned* row;
};

void ldmatrix(unsigned (&a)[4], const unsigned* row) {
  LoadMatrices<false> own{a, row};
  emulation::with_warp(own);
}

void ldmatrix_transposed(unsigned (&a)[4], const unsigned* row) {
  LoadMatrices<true> own{a, row};
  emulation::with_warp(own);
}

}  // namespace
}  // namespace kpconv::cuda
