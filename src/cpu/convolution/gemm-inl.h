/// GEMMs with packed weights, and the epilogue. Each output adds its terms in one fixed order, so the
/// shape of a tile never changes a bit.

#if defined(KPCONV_CPU_CONVOLUTION_GEMM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_CONVOLUTION_GEMM_INL_H
#undef KPCONV_CPU_CONVOLUTION_GEMM_INL_H
#else
#define KPCONV_CPU_CONVOLUTION_GEMM_INL_H
#endif

#include <hwy/cache_control.h>

#include <algorithm>

#include "cpu/convolution/feature_kernels.hpp"
#include "cpu/convolution/fixed_point-inl.h"
#include "cpu/simd/vectors-inl.h"
#include "cpu/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

constexpr tuning::RegisterBlock block = HWY_ARCH_ARM_A64 ? tuning::neon_block
                                        : lanes == 16    ? tuning::avx512_block
                                        : lanes == 8     ? tuning::avx2_block
                                                         : tuning::sse_block;
constexpr int64_t panel_width = block.vectors * lanes;

/// Rows of features, to be multiplied by one panel of weights after another.
struct Gemm {
  const float* left;
  int64_t left_stride;
  int64_t rows;
  int64_t gemm_k;
};

/// A sink says what a block of sums starts from and where it goes. This one adds to chosen rows of a matrix.
struct AddToRows {
  float* out;
  int64_t stride;
  const int32_t* rows;

  HWY_INLINE void prepare(int64_t /*row*/, int64_t /*column*/) const {}
  HWY_INLINE Floats start(int64_t row, int64_t column) const {
    return hn::Load(floats, out + rows[row] * stride + column);
  }
  HWY_INLINE float* row_of(int64_t row) const { return out + rows[row] * stride; }
  HWY_INLINE Floats finish(Floats sums, int64_t /*row*/, int64_t /*column*/) const { return sums; }
};

/// Overwrites a matrix in the cache.
struct Overwrite {
  float* out;
  int64_t stride;

  HWY_INLINE void prepare(int64_t /*row*/, int64_t /*column*/) const {}
  HWY_INLINE Floats start(int64_t /*row*/, int64_t /*column*/) const { return hn::Zero(floats); }
  HWY_INLINE float* row_of(int64_t row) const { return out + row * stride; }
  HWY_INLINE Floats finish(Floats sums, int64_t /*row*/, int64_t /*column*/) const { return sums; }
};

/// Applies the epilogue in registers, so that the output's trip to memory hides behind the next block's
/// arithmetic.
struct Finish {
  float* out;
  int64_t stride;
  const float* bias;
  const float* const* residuals;  ///< A row for each row and for `prefetched_rows` more, or null.
  const float* slope;  ///< As a value it would be kept in a register, and the GEMM has none to spare.

  HWY_INLINE void prepare(int64_t row, int64_t column) const {
    hwy::Prefetch(out + (row + tuning::prefetched_rows) * stride + column);
    if (residuals != nullptr) hwy::Prefetch(residuals[row + tuning::prefetched_rows] + column);
  }
  HWY_INLINE Floats start(int64_t /*row*/, int64_t column) const { return hn::LoadU(floats, bias + column); }
  HWY_INLINE float* row_of(int64_t row) const { return out + row * stride; }
  HWY_INLINE Floats finish(Floats sums, int64_t row, int64_t column) const {
    if (residuals != nullptr) sums = hn::Add(sums, hn::LoadU(floats, residuals[row] + column));
    return hn::Max(hn::Mul(sums, hn::Set(floats, *slope)), sums);
  }
};

template <class Sink>
HWY_INLINE Floats add_product(const Sink& /*sink*/, Floats a, Floats b, Floats sums) {
  return hn::MulAdd(a, b, sums);
}

template <class Sink>
HWY_INLINE Floats add_product(const Rescale<Sink>& /*sink*/, Floats a, Floats b, Floats sums) {
  return add_pair_products(a, b, sums);
}

template <int Rows, int Vectors, class Sink>
HWY_INLINE void multiply_block(const Gemm& gemm, int64_t first_row, const float* HWY_RESTRICT panel,
                               int64_t column, const Sink& sink) {
  Floats sums[Rows][Vectors];
  const float* left[Rows];
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
    left[r] = gemm.left + (first_row + r) * gemm.left_stride;
    for (int64_t c = 0; c < Vectors * lanes; c += cache_line_floats) sink.prepare(first_row + r, column + c);
    for (int v = 0; v < Vectors; ++v) sums[r][v] = sink.start(first_row + r, column + v * lanes);
  }
  const auto add_term = [&](int64_t i) HWY_ATTR {
    Floats weights[Vectors];
    for (int v = 0; v < Vectors; ++v) weights[v] = hn::Load(floats, panel + (i * Vectors + v) * lanes);
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      const Floats feature = hn::Set(floats, left[r][i]);
      for (int v = 0; v < Vectors; ++v) sums[r][v] = add_product(sink, feature, weights[v], sums[r][v]);
    }
  };
  int64_t i = 0;
  for (; Rows >= block.rows && i + 4 <= gemm.gemm_k; i += 4) {
    add_term(i);
    add_term(i + 1);
    add_term(i + 2);
    add_term(i + 3);
  }
  for (; i < gemm.gemm_k; ++i) add_term(i);
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
    for (int v = 0; v < Vectors; ++v) sums[r][v] = sink.finish(sums[r][v], first_row + r, column + v * lanes);
  }
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
    float* out = sink.row_of(first_row + r) + column;
    for (int v = 0; v < Vectors; ++v) hn::StoreU(sums[r][v], floats, out + v * lanes);
  }
}

template <int Rows, int Vectors, class Sink>
HWY_INLINE void multiply_last_rows(const Gemm& gemm, int64_t first_row, const float* panel, int64_t column,
                                   const Sink& sink) {
  if constexpr (Rows > 0) {
    if (gemm.rows - first_row == Rows)
      return multiply_block<Rows, Vectors>(gemm, first_row, panel, column, sink);
    multiply_last_rows<Rows - 1, Vectors>(gemm, first_row, panel, column, sink);
  }
}

template <int Vectors, class Sink>
HWY_NOINLINE void multiply_panel(const Gemm gemm, const float* panel, int64_t column, int64_t vectors,
                                 const Sink sink) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return multiply_panel<Vectors - 1>(gemm, panel, column, vectors, sink);
  }
  constexpr int rows = Vectors == 1 ? tuning::narrow_block_rows : block.rows;
  // Wide layers stream their weights from memory, so each block fetches a share of the next panel.
  const float* ahead = panel + Vectors * lanes * gemm.gemm_k;
  const int64_t share =
      gemm.gemm_k >= tuning::streamed_k ? divide_up(Vectors * lanes * gemm.gemm_k * rows, gemm.rows) : 0;
  int64_t row = 0;
  for (; row + rows <= gemm.rows; row += rows) {
    for (const float* end = ahead + share; ahead < end; ahead += cache_line_floats) hwy::Prefetch(ahead);
    multiply_block<rows, Vectors>(gemm, row, panel, column, sink);
  }
  multiply_last_rows<rows - 1, Vectors>(gemm, row, panel, column, sink);
}

/// Multiplies by `columns` columns of a packed matrix, from the panel at `first_column` on. The sink counts
/// its columns from there.
template <class Sink>
HWY_INLINE void multiply(const Gemm& gemm, const float* matrix, int64_t first_column, int64_t columns,
                         const Sink& sink) {
  for (int64_t column = 0; column < columns; column += panel_width) {
    multiply_panel<block.vectors>(gemm, matrix + (first_column + column) * gemm.gemm_k, column,
                                  divide_up(columns - column, lanes), sink);
  }
}

/// The same with kernel point k's weights, in either form. For fixed point, the rows come from `round_rows`.
template <class Sink>
HWY_INLINE void multiply_weights(const Gemm& gemm, const PackedMatrix& weights, int64_t k, const Tile& tile,
                                 const Sink& sink) {
  if (!weights.fixed_point) return multiply(gemm, &weights.data(k), tile.first_column, tile.columns, sink);
  if constexpr (has_fixed_point) {
    const FixedPointMatrix matrix(&weights.data(k), weights);
    const int64_t words = weights.inputs / 2;
    multiply(
        {gemm.left, gemm.left_stride, gemm.rows, words}, matrix.words, tile.first_column, tile.columns,
        Rescale<Sink>{sink, gemm.left + words, gemm.left_stride, matrix.column_scales + tile.first_column});
  }
}

/// Null where the row has none.
HWY_INLINE const float* residual_of(const Epilogue& epilogue, int64_t row) {
  const int64_t source = epilogue.residual_rows.present() ? epilogue.residual_rows(row) : row;
  return source >= 0 && source < epilogue.residual.rows ? epilogue.residual.floats().row(source) : nullptr;
}

template <bool HasBias, bool HasResidual>
HWY_INLINE void finish_row(const float* accumulators, const float* bias, const float* residual, float slope,
                           int64_t columns, float* out) {
  int64_t c = 0;
  for (; c + lanes <= columns; c += lanes) {
    Floats y = hn::Load(floats, accumulators + c);
    if constexpr (HasBias) y = hn::Add(y, hn::LoadU(floats, bias + c));
    if constexpr (HasResidual) y = hn::Add(y, hn::LoadU(floats, residual + c));
    hn::StoreU(hn::Max(hn::Mul(y, hn::Set(floats, slope)), y), floats, out + c);
  }
  for (int64_t left = 0; left < lanes - 1 && c < columns; ++left, ++c) {
    float y = accumulators[c];
    if constexpr (HasBias) y += bias[c];
    if constexpr (HasResidual) y += residual[c];
    out[c] = std::max(y, y * slope);
  }
}

template <bool HasBias>
HWY_INLINE void finish_rows(const float* accumulators, const Epilogue epilogue, const Tile tile,
                            View<float> out) {
  const int64_t stride = round_up(tile.columns, lanes);
  const float* bias = HasBias ? epilogue.bias.data + tile.first_column : nullptr;
  for (int64_t row = tile.first_row; row < tile.first_row + tile.rows; ++row, accumulators += stride) {
    float* to = out.row(row) + tile.first_column;
    if (const float* residual = residual_of(epilogue, row)) {
      finish_row<HasBias, true>(accumulators, bias, residual + tile.first_column, epilogue.negative_slope,
                                tile.columns, to);
    } else {
      finish_row<HasBias, false>(accumulators, bias, nullptr, epilogue.negative_slope, tile.columns, to);
    }
  }
}

inline void finish_tile(const float* accumulators, const Epilogue& epilogue, const Tile& tile,
                        View<float> out) {
  if (epilogue.bias.present()) return finish_rows<true>(accumulators, epilogue, tile, out);
  finish_rows<false>(accumulators, epilogue, tile, out);
}

inline void linear_tile(View<const float> rows, const PackedMatrix& weights, const Epilogue& epilogue,
                        const Tile& tile, float* accumulators, View<float> out) {
  const Gemm gemm{rows.data, rows.stride, tile.rows, weights.inputs};
  if (tile.columns % lanes != 0) {
    multiply(gemm, weights.data.data(), tile.first_column, tile.columns,
             Overwrite{accumulators, round_up(tile.columns, lanes)});
    return finish_tile(accumulators, epilogue, tile, out);
  }

  static constexpr float zeros[tuning::linear_tile_columns] = {};
  const float* residuals[tuning::linear_tile_rows + tuning::prefetched_rows];
  for (int64_t i = 0; epilogue.residual.present() && i < tile.rows + tuning::prefetched_rows; ++i) {
    const float* residual = residual_of(epilogue, std::min(tile.first_row + i, out.rows - 1));
    residuals[i] = residual != nullptr ? residual + tile.first_column : zeros;
  }
  multiply_weights(gemm, weights, 0, tile,
                   Finish{out.row(tile.first_row) + tile.first_column, out.stride,
                          epilogue.bias.present() ? epilogue.bias.data + tile.first_column : zeros,
                          epilogue.residual.present() ? residuals : nullptr, &epilogue.negative_slope});
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
