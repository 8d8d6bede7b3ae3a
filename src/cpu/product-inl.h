/// Products with packed weights, and the epilogue. Each output adds its terms in one fixed order, so the
/// shape of a tile never changes a bit.

#if defined(KPCONV_CPU_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_PRODUCT_INL_H
#undef KPCONV_CPU_PRODUCT_INL_H
#else
#define KPCONV_CPU_PRODUCT_INL_H
#endif

#include <algorithm>

#include "cpu/feature_kernels.hpp"
#include "cpu/tuning.hpp"
#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

constexpr tuning::RegisterBlock block = HWY_ARCH_ARM_A64 ? tuning::neon_block
                                        : lanes == 16    ? tuning::avx512_block
                                        : lanes == 8     ? tuning::avx2_block
                                                         : tuning::sse_block;
constexpr int64_t panel_width = block.vectors * lanes;

struct Product {
  const float* left;
  int64_t left_stride;
  int64_t rows;
  int64_t depth;
  float* out;
  int64_t out_stride;
  const int32_t* out_rows;  ///< Where each row of `left` is added. Without them, row i overwrites row i.
};

template <int Rows, int Vectors, bool Adds>
HWY_INLINE void multiply_block(const Product& product, int64_t first_row, const float* HWY_RESTRICT panel) {
  const auto out_row = [&](int r) {
    return product.out + (Adds ? product.out_rows[first_row + r] : first_row + r) * product.out_stride;
  };
  Floats sums[Rows][Vectors];
  const float* left[Rows];
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
    left[r] = product.left + (first_row + r) * product.left_stride;
    for (int v = 0; v < Vectors; ++v)
      sums[r][v] = Adds ? hn::Load(floats, out_row(r) + v * lanes) : hn::Zero(floats);
  }
  int64_t i = 0;
  do {
    Floats weights[Vectors];
    for (int v = 0; v < Vectors; ++v) weights[v] = hn::Load(floats, panel + v * lanes);
    panel += Vectors * lanes;
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      const Floats feature = hn::Set(floats, left[r][i]);
      for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(feature, weights[v], sums[r][v]);
    }
  } while (++i < product.depth);
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
    float* out = out_row(r);
    for (int v = 0; v < Vectors; ++v) hn::Store(sums[r][v], floats, out + v * lanes);
  }
}

template <int Rows, int Vectors, bool Adds>
HWY_INLINE void multiply_last_rows(const Product& product, int64_t first_row, const float* panel) {
  if constexpr (Rows > 0) {
    if (product.rows - first_row == Rows)
      return multiply_block<Rows, Vectors, Adds>(product, first_row, panel);
    multiply_last_rows<Rows - 1, Vectors, Adds>(product, first_row, panel);
  }
}

template <int Vectors, bool Adds>
HWY_NOINLINE void multiply_panel(const Product product, const float* panel, int64_t vectors) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return multiply_panel<Vectors - 1, Adds>(product, panel, vectors);
  }
  constexpr int rows = Vectors == 1 ? tuning::narrow_block_rows : block.rows;
  int64_t row = 0;
  for (; row + rows <= product.rows; row += rows) multiply_block<rows, Vectors, Adds>(product, row, panel);
  multiply_last_rows<rows - 1, Vectors, Adds>(product, row, panel);
}

/// Multiplies by the tile's columns of one kernel point's weights.
template <bool Adds>
HWY_INLINE void multiply(Product product, const PackedWeights& weights, int64_t kernel_point,
                         const Tile& tile) {
  const float* panel = &weights.data(kernel_point) + tile.first_column * weights.inputs;
  for (int64_t column = 0; column < tile.columns; column += panel_width) {
    multiply_panel<block.vectors, Adds>(product, panel, divide_up(tile.columns - column, lanes));
    panel += panel_width * weights.inputs;
    product.out += panel_width;
  }
}

template <bool HasBias, bool HasResidual>
HWY_INLINE void finish_row(const float* products, const float* bias, const float* residual, float slope,
                           int64_t columns, float* out) {
  int64_t c = 0;
  for (; c + lanes <= columns; c += lanes) {
    Floats y = hn::Load(floats, products + c);
    if constexpr (HasBias) y = hn::Add(y, hn::LoadU(floats, bias + c));
    if constexpr (HasResidual) y = hn::Add(y, hn::LoadU(floats, residual + c));
    hn::StoreU(hn::Max(hn::Mul(y, hn::Set(floats, slope)), y), floats, out + c);
  }
  for (int64_t left = 0; left < lanes - 1 && c < columns; ++left, ++c) {
    float y = products[c];
    if constexpr (HasBias) y += bias[c];
    if constexpr (HasResidual) y += residual[c];
    out[c] = std::max(y, y * slope);
  }
}

template <bool HasBias>
HWY_INLINE void finish_rows(const float* products, const Epilogue epilogue, const Tile tile,
                            View<float> out) {
  const int64_t stride = round_up(tile.columns, lanes);
  const float* bias = HasBias ? epilogue.bias.data + tile.first_column : nullptr;
  for (int64_t row = tile.first_row; row < tile.first_row + tile.rows; ++row, products += stride) {
    const int64_t source = epilogue.residual_rows.present() ? epilogue.residual_rows(row) : row;
    float* to = out.row(row) + tile.first_column;
    if (source >= 0 && source < epilogue.residual.rows) {
      const float* residual = epilogue.residual.row(source) + tile.first_column;
      finish_row<HasBias, true>(products, bias, residual, epilogue.negative_slope, tile.columns, to);
    } else {
      finish_row<HasBias, false>(products, bias, nullptr, epilogue.negative_slope, tile.columns, to);
    }
  }
}

inline void finish_tile(const float* products, const Epilogue& epilogue, const Tile& tile, View<float> out) {
  if (epilogue.bias.present()) return finish_rows<true>(products, epilogue, tile, out);
  finish_rows<false>(products, epilogue, tile, out);
}

inline void linear_tile(View<const float> features, const PackedWeights& weights, const Epilogue& epilogue,
                        const Tile& tile, float* products, View<float> out) {
  multiply<false>({features.row(tile.first_row), features.stride, tile.rows, weights.inputs, products,
                   round_up(tile.columns, lanes), nullptr},
                  weights, 0, tile);
  finish_tile(products, epilogue, tile, out);
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
