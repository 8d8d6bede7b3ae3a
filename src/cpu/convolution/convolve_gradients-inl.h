/// The gradients of one tile of a convolution. They find the same links as the convolution does.

#if defined(KPCONV_CPU_CONVOLUTION_CONVOLVE_GRADIENTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_CONVOLUTION_CONVOLVE_GRADIENTS_INL_H
#undef KPCONV_CPU_CONVOLUTION_CONVOLVE_GRADIENTS_INL_H
#else
#define KPCONV_CPU_CONVOLUTION_CONVOLVE_GRADIENTS_INL_H
#endif

#include <algorithm>
#include <numeric>

#include "cpu/convolution/convolve-inl.h"
#include "cpu/convolution/outer_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

/// Adds the outer products of the partner's chosen rows with the rows of `sums`.
inline void add_weight_sums(const GradientJob& job, const Tile& tile, const int32_t* rows, const Gemm& sums,
                            float* weight_sums) {
  const int64_t width = round_up(sums.gemm_k, lanes);
  add_outer_product({&job.partner(tile.first_row, tile.first_column), job.partner.stride, rows, tile.columns,
                     sums.left, sums.left_stride, sums.rows, weight_sums + tile.first_column * width, width});
}

/// Writes kernel point k's columns of the offsets' gradient, which were zero. The features are in whole
/// vectors.
inline void pull_kernel_point(const GradientJob& job, const Tile& tile, const Edges& edges,
                              const LinkFinder& finder, const Links& links, int32_t k, float* accumulators) {
  const Convolution& convolution = job.sums.convolution;
  const View<const float> features = job.sums.features;
  const KernelPoints& kernel = finder.kernel();
  const bool modulated = is_modulated(convolution.offsets, convolution.geometry.kernel_points);
  // Each query's gradient by its sum for this kernel point.
  multiply({job.partner.row(tile.first_row), job.partner.stride, tile.rows, job.partner.cols},
           &convolution.weights->data(k), 0, features.cols, Overwrite{accumulators, features.cols});

  for (int64_t i = 0; i < links.size; ++i) {
    const int64_t row = links.tags[i] >> edges.index_bits;
    const int64_t edge = links.tags[i] & edges.index_mask();
    const float* values = features.row(edges.supports[edge]);
    Floats dot = hn::Zero(floats);
    for (int64_t c = 0; c < features.cols; c += lanes)
      dot = hn::MulAdd(hn::LoadU(floats, values + c),
                       hn::Load(floats, accumulators + row * features.cols + c), dot);
    const float by_weight = hn::GetLane(hn::SumOfLanes(floats, dot));

    const float* point = kernel.data + row * kernel.row_stride + k;
    const float dx = edges.x[edge] - point[0];
    const float dy = edges.y[edge] - point[kernel.axis_stride];
    const float dz = edges.z[edge] - point[2 * kernel.axis_stride];
    const float modulation = modulated ? point[3 * kernel.axis_stride] : 1;
    const float pull = by_weight * convolution.geometry.extent *
                       finder.curve().pull(dx * dx + dy * dy + dz * dz, modulation, links.weights[i]);
    float* out = job.out.values.row(tile.first_row + row);
    out[3 * k] += pull * dx;
    out[3 * k + 1] += pull * dy;
    out[3 * k + 2] += pull * dz;
    if (modulated) out[3 * kernel.count + k] += by_weight * links.weights[i] * (1 - modulation / 2);
  }
}

/// Adds what these edges give to each gradient. That of the features gathers in the tile's accumulators.
inline void add_gradients(const GradientJob& job, const Tile& tile, const Edges& edges,
                          const ConvolutionScratch& scratch, float* weight_sums) {
  const ConvolutionJob& sums = job.sums;
  const bool for_features = sums.readers != nullptr;
  const bool for_offsets = !for_features && job.out.values.present() && tile.first_column == 0;
  if (sums.kernel_axes.present()) {
    int32_t* all_rows = scratch.ints.row(ConvolutionScratch::linked_query);
    std::iota(all_rows, all_rows + tile.rows, 0);
    const Gemm rows = dense_sums(sums, edges, tile.rows, scratch.sums);
    if (weight_sums != nullptr) add_weight_sums(job, tile, all_rows, rows, weight_sums);
    if (!for_features) return;
    return multiply(rows, dense_matrix(*sums.convolution.weights), tile.first_column, tile.columns,
                    AddToRows{scratch.accumulators, round_up(tile.columns, lanes), all_rows});
  }

  for (int64_t row = 0; for_offsets && row < tile.rows; ++row)
    std::fill_n(job.out.values.row(tile.first_row + row), job.out.values.cols, 0.0F);
  const int64_t width = sums.features.cols;
  const LinkFinder finder(sums, tile, edges, scratch);
  for (int32_t k = 0; k < sums.convolution.geometry.kernel_points.rows; ++k) {
    const Links links = finder.find(k);
    if (links.size == 0) continue;
    if (for_offsets) pull_kernel_point(job, tile, edges, finder, links, k, scratch.accumulators);
    if (!for_features && weight_sums == nullptr) continue;
    sum_features(edges, links, sums.features, scratch.sums);
    if (for_features) multiply_links(sums, tile, links, k, scratch);
    if (weight_sums == nullptr) continue;
    add_weight_sums(job, tile, links.queries, {scratch.sums, width, links.query_count, width},
                    weight_sums + k * job.partner.cols * round_up(width, lanes));
  }
}

inline void gradient_tile(const GradientJob& job, const Tile& tile, const ConvolutionScratch& scratch,
                          float* weight_sums) {
  const Cells* readers = job.sums.readers;
  if (readers == nullptr) {
    const Edges edges = list_edges(job.sums.convolution.geometry, tile, scratch);
    return add_gradients(job, tile, edges, scratch, weight_sums);
  }

  std::fill_n(scratch.accumulators, tile.rows * round_up(tile.columns, lanes), 0.0F);
  const int64_t end = readers->starts(tile.first_row + tile.rows);
  for (int64_t first = readers->starts(tile.first_row); first < end; first += tuning::reversed_piece_edges) {
    const int64_t count = std::min(end - first, tuning::reversed_piece_edges);
    add_gradients(job, tile, list_reversed_edges(job.sums, tile, first, count, scratch), scratch,
                  weight_sums);
  }
  finish_tile(scratch.accumulators, epilogue_of(job.out), tile, job.out.values);
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
