/// Sums of outer products, which make the gradients of weights. Each adds its terms in the order of the rows.

#if defined(KPCONV_CPU_CONVOLUTION_OUTER_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_CONVOLUTION_OUTER_PRODUCT_INL_H
#undef KPCONV_CPU_CONVOLUTION_OUTER_PRODUCT_INL_H
#else
#define KPCONV_CPU_CONVOLUTION_OUTER_PRODUCT_INL_H
#endif

#include "cpu/convolution/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

/// `out[a][b] += Σ_r left[left_rows[r]][a] * right[r][b]`. The right side is read in whole vectors.
struct OuterProduct {
  const float* left;
  int64_t left_stride;
  const int32_t* left_rows;
  int64_t left_columns;
  const float* right;
  int64_t right_stride;
  int64_t rows;
  float* out;
  int64_t out_stride;
};

/// Takes the left side's columns from `a` on, in blocks of `Rows` and then in smaller ones.
template <int Rows, int Vectors>
HWY_NOINLINE void add_outer_blocks(const OuterProduct gemm, int64_t a, int64_t b) {
  for (; a + Rows <= gemm.left_columns; a += Rows) {
    // Starting from 0 keeps a long sum more exact, and the first step need not wait for memory.
    Floats sums[Rows][Vectors];
    float* out = gemm.out + a * gemm.out_stride + b;
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::Zero(floats);
      for (int64_t c = 0; c < Vectors * lanes; c += cache_line_floats)
        hwy::Prefetch(out + r * gemm.out_stride + c);
    }
    const float* right = gemm.right + b;
#pragma GCC unroll 2
    for (int64_t i = 0; i < gemm.rows; ++i, right += gemm.right_stride) {
      const float* left = gemm.left + gemm.left_rows[i] * gemm.left_stride + a;
      Floats values[Vectors];
      for (int v = 0; v < Vectors; ++v) values[v] = hn::LoadU(floats, right + v * lanes);
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) {
        const Floats factor = hn::Set(floats, left[r]);
        for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(factor, values[v], sums[r][v]);
      }
    }
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r, out += gemm.out_stride) {
      for (int v = 0; v < Vectors; ++v)
        hn::Store(hn::Add(hn::Load(floats, out + v * lanes), sums[r][v]), floats, out + v * lanes);
    }
  }
  if constexpr (Rows > 1) {
    if (a < gemm.left_columns) add_outer_blocks<(Rows > 4 ? 4 : Rows / 2), Vectors>(gemm, a, b);
  }
}

/// Takes the right side's columns from `b` on, in panels of `Vectors` and then in narrower ones.
template <int Vectors = block.vectors>
HWY_INLINE void add_outer_product(const OuterProduct& gemm, int64_t b = 0) {
  constexpr int rows = Vectors < block.vectors ? tuning::narrow_block_rows : block.rows;
  for (; b + Vectors * lanes <= gemm.out_stride; b += Vectors * lanes)
    add_outer_blocks<rows, Vectors>(gemm, 0, b);
  if constexpr (Vectors > 1) add_outer_product<Vectors / 2>(gemm, b);
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
