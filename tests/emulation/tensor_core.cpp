#include "emulation/tensor_core.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace kpconv::emulation {
namespace {

double cut_to_float(double value) {
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & ~((std::uint64_t{1} << 29) - 1));
}

/// To a format with this many bits of fraction, and the rest of 15 for its exponent.
std::uint16_t round_to_16_bits(float value, int fraction_bits) {
  const int lowest_exponent = 2 - (1 << (14 - fraction_bits));
  const int infinity = 0x7fff >> fraction_bits << fraction_bits;
  if (std::isnan(value)) return 0x7fff;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (value == 0 || std::isinf(value)) return sign | (value == 0 ? 0 : infinity);
  const int exponent = std::max(std::ilogb(value), lowest_exponent);
  const auto steps =
      static_cast<int>(std::lrint(std::scalbn(std::abs(double{value}), fraction_bits - exponent)));
  return sign | std::min(((exponent - lowest_exponent) << fraction_bits) + steps, infinity);
}

const std::array<float, 65536> all_float16 = [] {
  std::array<float, 65536> values{};
  for (int bits = 0; bits < 32768; ++bits) {
    const int exponent = bits >> 10;
    const auto fraction = static_cast<float>(bits & 1023);
    values[bits] = exponent == 31  ? (fraction == 0 ? INFINITY : NAN)
                   : exponent == 0 ? std::ldexp(fraction, -24)
                                   : std::ldexp(1024 + fraction, exponent - 25);
    values[bits + 32768] = -values[bits];
  }
  return values;
}();

}  // namespace

std::uint16_t cvt_rn_f16(float value) { return round_to_16_bits(value, 10); }
std::uint16_t cvt_rn_bf16(float value) { return round_to_16_bits(value, 7); }
float cvt_f32_f16(std::uint16_t bits) { return all_float16[bits]; }

void TensorCore::mma_m16n8k16(std::span<Registers* const, lanes> warp, bool is_bfloat) const {
  const std::uint32_t kept = fault == Fault::two_bits_fewer ? 0xfffc : 0xffff;
  const auto factor = [&](std::uint32_t pair, int half) {
    const std::uint32_t bits = pair >> 16 * half & kept;
    return is_bfloat ? std::bit_cast<float>(bits << 16) : all_float16[bits];
  };
  double a[16][16];
  double b[16][8];
  double c[16][8];
  const auto element_of_c = [&](int lane, int i) -> double& {
    return c[lane / 4 + i / 2 * 8]
            [fault == Fault::c_columns_apart ? lane % 4 + i % 2 * 4 : lane % 4 * 2 + i % 2];
  };
  for (int lane = 0; lane < lanes; ++lane) {
    const Registers& registers = *warp[lane];
    for (int i = 0; i < 8; ++i) {
      const int place = fault == Fault::a_registers_swapped ? i / 4 + i / 2 % 2 * 2 : i / 2;
      a[lane / 4 + i / 2 % 2 * 8][lane % 4 * 2 + i % 2 + i / 4 * 8] = factor(registers.a[place], i % 2);
    }
    for (int i = 0; i < 4; ++i) {
      const int k = fault == Fault::b_k_adjacent ? lane % 4 * 4 + i : lane % 4 * 2 + i % 2 + i / 2 * 8;
      b[k][lane / 4] = factor(registers.b[i / 2], i % 2);
      element_of_c(lane, i) = registers.c[i];
    }
  }
  for (int row = 0; row < 16; ++row) {
    for (int k = 0; k < 16; ++k) {
      for (int column = 0; column < 8; ++column) c[row][column] += a[row][k] * b[k][column];
      if (k % 8 == 7) std::ranges::transform(c[row], c[row], cut_to_float);
    }
  }
  for (int lane = 0; lane < lanes; ++lane) {
    for (int i = 0; i < 4; ++i) warp[lane]->c[i] = static_cast<float>(element_of_c(lane, i));
  }
}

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
