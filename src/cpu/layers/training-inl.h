/// The gradient of a GEMM's weights, the loss, and the optimiser's step.

#if defined(KPCONV_CPU_LAYERS_TRAINING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_LAYERS_TRAINING_INL_H
#undef KPCONV_CPU_LAYERS_TRAINING_INL_H
#else
#define KPCONV_CPU_LAYERS_TRAINING_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include <algorithm>
#include <cmath>

#include "cpu/layers/columns-inl.h"
#include "cpu/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

/// The widest block that stays in registers, with `wide_block_rows` rows. Narrower ones have twice the rows.
constexpr int wide_block_vectors = lanes == 16 || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr int wide_block_rows = 4;

/// Adds `aᵀ panel` to `sums`, for `Rows` columns of `a`. The other two are as wide as a tile.
template <int Rows, int Vectors>
HWY_INLINE void add_outer_products(const float* a, int64_t stride, int64_t gemm_k, const float* panel,
                                   float* sums) {
  Floats own[Rows][Vectors];
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
    for (int v = 0; v < Vectors; ++v) own[r][v] = hn::Zero(floats);
  }
  for (int64_t i = 0; i < gemm_k; ++i, a += stride, panel += tuning::transposed_tile) {
    Floats right[Vectors];
    for (int v = 0; v < Vectors; ++v) right[v] = hn::Load(floats, panel + v * lanes);
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      const Floats left = hn::Set(floats, a[r]);
      for (int v = 0; v < Vectors; ++v) own[r][v] = hn::MulAdd(left, right[v], own[r][v]);
    }
  }
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v)
      store_or_add(own[r][v], floats, true, sums + r * tuning::transposed_tile + v * lanes);
  }
}

template <int Vectors>
HWY_NOINLINE void add_panel(View<const float> a, const float* panel, int64_t vectors, float* sums) {
  constexpr int rows = Vectors == wide_block_vectors ? wide_block_rows : 2 * wide_block_rows;
  for (; vectors >= Vectors; vectors -= Vectors, panel += Vectors * lanes, sums += Vectors * lanes) {
    int64_t r = 0;
    for (; r + rows <= a.cols; r += rows)
      add_outer_products<rows, Vectors>(a.data + r, a.stride, a.rows, panel,
                                        sums + r * tuning::transposed_tile);
    for (; r < a.cols; ++r)
      add_outer_products<1, Vectors>(a.data + r, a.stride, a.rows, panel, sums + r * tuning::transposed_tile);
  }
  if constexpr (Vectors > 1) add_panel<Vectors / 2>(a, panel, vectors, sums);
}

inline void multiply_transposed(View<const float> a, View<const float> b, View<float> out) {
  constexpr int64_t side = tuning::transposed_tile;
  // Copying `b` pads it to whole vectors, and keeps a wide matrix's rows from evicting each other.
  HWY_ALIGN float panel[tuning::transposed_step * side];
  HWY_ALIGN float sums[side * side];
  const int64_t vectors = divide_up(b.cols, lanes);
  for (int64_t i = 0; i < tuning::transposed_step; ++i)
    hn::Store(hn::Zero(floats), floats, panel + i * side + (vectors - 1) * lanes);
  std::fill_n(sums, a.cols * side, 0.0F);
  for (int64_t begin = 0; begin < a.rows; begin += tuning::transposed_step) {
    const int64_t end = std::min(a.rows, begin + tuning::transposed_step);
    copy_rows(rows_of(b, begin, end), {{panel, end - begin, b.cols, side}});
    add_panel<wide_block_vectors>(rows_of(a, begin, end), panel, vectors, sums);
  }
  copy_rows({sums, out.rows, out.cols, side}, {out});
}

inline double cross_entropy(View<const float> logits, View<const int32_t> labels, const float* class_weights,
                            float* scratch, View<float> gradient) {
  // There are few classes, so the lanes hold rows.
  const int64_t classes = logits.cols;
  const View<float> columns(scratch, classes, tuning::loss_rows);
  for (int64_t c = 0; c < classes; ++c) {
    for (int64_t row = 0; row < logits.rows; ++row) columns(c, row) = logits(row, c);
    std::fill(columns.row(c) + logits.rows, columns.row(c + 1), 0.0F);
  }
  HWY_ALIGN float peaks[tuning::loss_rows];
  HWY_ALIGN float totals[tuning::loss_rows];
  for (int64_t row = 0; row < logits.rows; row += lanes) {
    Floats peak = hn::Set(floats, -INFINITY);
    for (int64_t c = 0; c < classes; ++c) peak = hn::Max(peak, hn::LoadU(floats, &columns(c, row)));
    Floats total = hn::Zero(floats);
    for (int64_t c = 0; c < classes; ++c) {
      const Floats x = hn::Sub(hn::LoadU(floats, &columns(c, row)), peak);
      // Exp would hide a NaN, and convert it to an integer on the way.
      const auto is_number = hn::Eq(x, x);
      const Floats power = hn::IfThenElse(is_number, hn::Exp(floats, hn::IfThenElseZero(is_number, x)), x);
      hn::StoreU(power, floats, &columns(c, row));
      total = hn::Add(total, power);
    }
    hn::Store(peak, floats, peaks + row);
    hn::Store(total, floats, totals + row);
  }

  double loss = 0;
  for (int64_t row = 0; row < logits.rows; ++row) {
    const int32_t label = labels(row);
    if (label < 0 || label >= classes) {
      if (gradient.present()) std::fill_n(gradient.row(row), classes, 0.0F);
      continue;
    }
    const float weight = class_weights[label];
    loss += weight * (std::log(totals[row]) + (peaks[row] - logits(row, label)));
    if (!gradient.present()) continue;
    const float scale = weight / totals[row];
    for (int64_t c = 0; c < classes; ++c) gradient(row, c) = columns(c, row) * scale;
    gradient(row, label) -= weight;
  }
  return loss;
}

inline void adam_step(AdamStep step, int64_t count, const float* gradient, float* first_moment,
                      float* second_moment, float* values) {
  for_columns(count, [&](auto tag, int64_t i) HWY_ATTR {
    const auto blend = [&](float beta, auto fresh, float* moment) HWY_ATTR {
      const auto blended =
          hn::MulAdd(hn::Set(tag, beta), hn::LoadU(tag, moment), hn::Mul(hn::Set(tag, 1 - beta), fresh));
      hn::StoreU(blended, tag, moment);
      return blended;
    };
    const auto g = hn::LoadU(tag, gradient + i);
    const auto first = blend(step.first_beta, g, first_moment + i);
    const auto second = blend(step.second_beta, hn::Mul(g, g), second_moment + i);
    const auto direction = hn::Div(first, hn::Add(hn::Sqrt(second), hn::Set(tag, step.epsilon)));
    const auto decayed = hn::Mul(hn::Set(tag, step.decay), hn::LoadU(tag, values + i));
    hn::StoreU(hn::NegMulAdd(hn::Set(tag, step.rate), direction, decayed), tag, values + i);
  });
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
