#pragma once

/// Tensor-core instructions as the PTX ISA defines them. Nothing here knows how the kernels use them.

#include <cstdint>
#include <span>

namespace kpconv::emulation {

constexpr int lanes = 32;

/// One lane's operands. The result replaces `c`.
struct Registers {
  std::uint32_t a[4];
  std::uint32_t b[2];
  float c[4];
};

/// cvt.rna.tf32.f32: to the nearest number with 11 significant bits, and away from zero on a tie.
float cvt_rna_tf32(float value);

/// cvt.rn.f16.f32, cvt.rn.bf16.f32 and cvt.f32.f16, by arithmetic and not by the library's bit patterns.
std::uint16_t cvt_rn_f16(float value);
std::uint16_t cvt_rn_bf16(float value);
float cvt_f32_f16(std::uint16_t bits);

/// Ways for the hardware to differ from what the kernels expect.
enum class Fault { none, a_registers_swapped, b_k_adjacent, c_columns_apart, two_bits_fewer };

struct TensorCore {
  Fault fault = Fault::none;

  /// mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32. The ISA leaves its rounding open. This ignores the
  /// low 13 bits of each factor, and rounds toward zero after every four products, which is biased.
  void mma_m16n8k8(std::span<Registers* const, lanes> warp) const;

  /// mma.sync.aligned.m16n8k16.row.col.f32 of f16 or bf16, which rounds toward zero after every eight
  /// products.
  void mma_m16n8k16(std::span<Registers* const, lanes> warp, bool is_bfloat) const;
};

}  // namespace kpconv::emulation
