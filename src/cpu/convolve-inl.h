/// The fused convolution of one tile of queries.

#if defined(KPCONV_CPU_CONVOLVE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_CONVOLVE_INL_H
#undef KPCONV_CPU_CONVOLVE_INL_H
#else
#define KPCONV_CPU_CONVOLVE_INL_H
#endif

#include <cmath>

#include "cpu/dense-inl.h"
#include "cpu/edges-inl.h"
#include "cpu/links-inl.h"
#include "cpu/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

inline void divide_by_counts(const Edges& edges, const uint8_t* counted, const Tile& tile, float* products) {
  const int64_t stride = round_up(tile.columns, lanes);
  for (int64_t row = 0, i = 0; row < tile.rows; ++row) {
    int64_t count = 0;
    for (; i < edges.row_ends[row]; ++i) {
      const float length = edges.x[i] * edges.x[i] + edges.y[i] * edges.y[i] + edges.z[i] * edges.z[i];
      count += std::isfinite(length) && counted[edges.supports[i]] != 0;
    }
    for (int64_t c = 0; count > 1 && c < stride; ++c) products[row * stride + c] /= static_cast<float>(count);
  }
}

inline void convolve_tile(const ConvolutionJob& job, const Tile& tile, const ConvolutionScratch& scratch) {
  const Edges edges = list_edges(job.convolution, tile, scratch);
  (job.kernel_axes.present() ? multiply_densely : multiply_links)(job, tile, edges, scratch);
  if (job.convolution.count_normalized) divide_by_counts(edges, job.counted, tile, scratch.products);
  finish_tile(scratch.products, job.convolution.epilogue, tile, job.out);
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
