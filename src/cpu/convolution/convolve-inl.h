/// The fused convolution of one tile of queries.

#if defined(KPCONV_CPU_CONVOLUTION_CONVOLVE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_CONVOLUTION_CONVOLVE_INL_H
#undef KPCONV_CPU_CONVOLUTION_CONVOLVE_INL_H
#else
#define KPCONV_CPU_CONVOLUTION_CONVOLVE_INL_H
#endif

#include <algorithm>

#include "cpu/convolution/dense-inl.h"
#include "cpu/convolution/direct-inl.h"
#include "cpu/convolution/gemm-inl.h"
#include "cpu/convolution/links-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

/// Adds one kernel point's sums, times its weights, to the tile's accumulators.
inline void multiply_links(const ConvolutionJob& job, const Tile& tile, const Links& links, int32_t k,
                           const ConvolutionScratch& scratch) {
  const PackedMatrix& weights = *job.convolution.weights;
  const View<float> sums(scratch.sums, links.query_count, weights.inputs, job.features.cols);
  if (weights.fixed_point) round_rows(sums, FixedPointMatrix(&weights.data(k), weights).input_scales, sums);
  multiply_weights({sums.data, sums.stride, sums.rows, sums.cols}, weights, k, tile,
                   AddToRows{scratch.accumulators, round_up(tile.columns, lanes), links.queries});
}

inline void convolve_tile(const ConvolutionJob& job, const float* counts, const Tile& tile,
                          const ConvolutionScratch& scratch, View<float> out) {
  const Convolution& convolution = job.convolution;
  const Edges edges = list_edges(convolution.geometry, tile, scratch);
  const int64_t stride = round_up(tile.columns, lanes);
  if (job.kernel_axes.present()) {
    multiply(dense_sums(job, edges, tile.rows, scratch.sums), dense_matrix(*convolution.weights),
             tile.first_column, tile.columns, Overwrite{scratch.accumulators, stride});
  } else if (goes_directly(convolution)) {
    convolve_directly(job, edges, tile, scratch);
  } else {
    std::fill_n(scratch.accumulators, tile.rows * stride, 0.0F);
    const LinkFinder finder(job, tile, edges, scratch);
    for (int32_t k = 0; k < convolution.geometry.kernel_points.rows; ++k) {
      const Links links = finder.find(k);
      if (links.size == 0) continue;
      sum_features(edges, links, job.features, scratch.sums);
      multiply_links(job, tile, links, k, scratch);
    }
  }
  for (int64_t row = 0; counts != nullptr && row < tile.rows; ++row) {
    const float count = counts[tile.first_row + row];
    for (int64_t c = 0; c < stride; ++c) scratch.accumulators[row * stride + c] /= count;
  }
  finish_tile(scratch.accumulators, convolution.epilogue, tile, out);
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
