/// The direct way through a tile, where an edge counts for its closest kernel point alone and the channels
/// are few. Multiplying each edge by its weights costs less than sorting the edges by kernel point.

#if defined(KPCONV_CPU_CONVOLUTION_DIRECT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_CONVOLUTION_DIRECT_INL_H
#undef KPCONV_CPU_CONVOLUTION_DIRECT_INL_H
#else
#define KPCONV_CPU_CONVOLUTION_DIRECT_INL_H
#endif

#include "cpu/convolution/gemm-inl.h"
#include "cpu/convolution/influence-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

inline bool goes_directly(const Convolution& convolution) {
  const PackedMatrix& weights = *convolution.weights;
  return convolution.aggregation == Aggregation::closest && !convolution.offsets.present() &&
         weights.outputs <= std::min(panel_width, 2 * lanes) &&
         weights.inputs * divide_up(weights.outputs, lanes) <= tuning::max_direct_products;
}

template <int Vectors>
HWY_NOINLINE void multiply_edges(const ConvolutionJob& job, const Edges edges, const float* influences,
                                 int64_t rows, float* HWY_RESTRICT accumulators) {
  const View<const float> features = job.features;
  const View<const float> weights = job.convolution.weights->data;
  const int64_t inputs = job.convolution.weights->inputs;
  for (int64_t row = 0; row < rows; ++row, accumulators += Vectors * lanes) {
    Floats sums[Vectors];
    for (int v = 0; v < Vectors; ++v) sums[v] = hn::Zero(floats);
    for (int64_t i = edges.row_begin(row); i < edges.row_ends[row]; ++i) {
      if (!(influences[i] > 0) || edges.closest[i] < 0) continue;
      const float* values = features.row(edges.supports[i]);
      const float* matrix = weights.row(edges.closest[i]);
      // An edge's own products do not wait for those of the edge before.
      Floats products[Vectors];
      for (int v = 0; v < Vectors; ++v) products[v] = hn::Zero(floats);
      const auto add_channel = [&](int64_t c) HWY_ATTR {
        const Floats value = hn::Set(floats, values[c]);
        for (int v = 0; v < Vectors; ++v)
          products[v] = hn::MulAdd(value, hn::Load(floats, matrix + (c * Vectors + v) * lanes), products[v]);
      };
      int64_t c = 0;
      for (; c + 8 <= inputs; c += 8) {
#pragma GCC unroll 8
        for (int step = 0; step < 8; ++step) add_channel(c + step);
      }
      for (; c < inputs; ++c) add_channel(c);
      for (int v = 0; v < Vectors; ++v)
        sums[v] = hn::MulAdd(hn::Set(floats, influences[i]), products[v], sums[v]);
    }
    for (int v = 0; v < Vectors; ++v) hn::Store(sums[v], floats, accumulators + v * lanes);
  }
}

inline void convolve_directly(const ConvolutionJob& job, const Edges& edges, const Tile& tile,
                              const ConvolutionScratch& scratch) {
  const KernelGeometry& geometry = job.convolution.geometry;
  float* const influences = scratch.floats.row(ConvolutionScratch::link_weight);
  find_closest(edges, shared_points(geometry.kernel_points), influences);
  const InfluenceCurve curve(geometry.influence, geometry.extent);
  for (int64_t i = 0; i < edges.size; i += lanes)
    hn::Store(curve.at(hn::Load(floats, influences + i)), floats, influences + i);
  (tile.columns > lanes ? multiply_edges<2> : multiply_edges<1>)(job, edges, influences, tile.rows,
                                                                 scratch.accumulators);
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
