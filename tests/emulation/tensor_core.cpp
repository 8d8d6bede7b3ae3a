#include "emulation/tensor_core.hpp"

#include <bit>
#include <cmath>

namespace kpconv::emulation {
namespace {

double cut_to_float(double value) {
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & ~((std::uint64_t{1} << 29) - 1));
}

}  // namespace

float cvt_rna_tf32(float value) {
  if (!std::isfinite(value)) return value;
  // Floats have a sign and a magnitude, so adding half a step rounds a tie away from zero.
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + (1U << 12)) >> 13 << 13);
}

void TensorCore::mma_m16n8k8(std::span<Registers* const, lanes> warp) const {
  const int ignored_bits = fault == Fault::two_bits_fewer ? 15 : 13;
  const auto factor = [&](std::uint32_t bits) {
    return std::bit_cast<float>(bits >> ignored_bits << ignored_bits);
  };
  double a[16][8];
  double b[8][8];
  double c[16][8];
  const auto element_of_c = [&](int lane, int i) -> double& {
    const int column = fault == Fault::c_columns_apart ? lane % 4 + 4 * (i & 1) : lane % 4 * 2 + (i & 1);
    return c[(lane >> 2) + (i < 2 ? 0 : 8)][column];
  };

  for (int lane = 0; lane < lanes; ++lane) {
    const Registers& registers = *warp[lane];
    const int group = lane >> 2;
    const int in_block = lane % 4;
    const bool swapped = fault == Fault::a_registers_swapped;
    a[group][in_block] = factor(registers.a[0]);
    a[group + 8][in_block] = factor(registers.a[swapped ? 2 : 1]);
    a[group][in_block + 4] = factor(registers.a[swapped ? 1 : 2]);
    a[group + 8][in_block + 4] = factor(registers.a[3]);
    for (int i = 0; i < 2; ++i) {
      b[fault == Fault::b_k_adjacent ? 2 * in_block + i : in_block + 4 * i][group] = factor(registers.b[i]);
    }
    for (int i = 0; i < 4; ++i) element_of_c(lane, i) = registers.c[i];
  }

  for (int row = 0; row < 16; ++row) {
    for (int k = 0; k < 8; k += 4) {
      for (int column = 0; column < 8; ++column) {
        c[row][column] =
            cut_to_float(c[row][column] + a[row][k] * b[k][column] + a[row][k + 1] * b[k + 1][column] +
                         a[row][k + 2] * b[k + 2][column] + a[row][k + 3] * b[k + 3][column]);
      }
    }
  }

  for (int lane = 0; lane < lanes; ++lane) {
    for (int i = 0; i < 4; ++i) warp[lane]->c[i] = static_cast<float>(element_of_c(lane, i));
  }
}

}  // namespace kpconv::emulation
