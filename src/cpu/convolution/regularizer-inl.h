/// The regulariser of a deformable convolution. A vector holds several of one query's kernel points.

#if defined(KPCONV_CPU_CONVOLUTION_REGULARIZER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_CONVOLUTION_REGULARIZER_INL_H
#undef KPCONV_CPU_CONVOLUTION_REGULARIZER_INL_H
#else
#define KPCONV_CPU_CONVOLUTION_REGULARIZER_INL_H
#endif

#include <algorithm>
#include <cmath>

#include "cpu/convolution/near-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

/// One term of the loss for each kernel point, and half its gradient by that point.
struct KernelTerms {
  Floats values;
  Points slopes;
};

/// The squared distance to the nearest neighbour, or zeros if the row has none.
HWY_INLINE KernelTerms fit_terms(const Points& points, const Edges& edges, int64_t row) {
  const Floats zero = hn::Zero(floats);
  const Floats infinity = hn::Set(floats, INFINITY);
  KernelTerms nearest{infinity, {zero, zero, zero}};
  for (int64_t i = edges.row_begin(row); i < edges.row_ends[row]; ++i) {
    const Points away = points.minus(edges.repeat(i));
    const Floats distances = away.squared_length();
    const auto nearer = hn::Lt(distances, nearest.values);
    nearest = {
        hn::Min(distances, nearest.values),
        {hn::IfThenElse(nearer, away.x, nearest.slopes.x), hn::IfThenElse(nearer, away.y, nearest.slopes.y),
         hn::IfThenElse(nearer, away.z, nearest.slopes.z)}};
  }
  nearest.values = hn::IfThenElseZero(hn::Lt(nearest.values, infinity), nearest.values);
  return nearest;
}

/// The squares of how much closer than `limit` the query's other kernel points are.
HWY_INLINE KernelTerms repulse_terms(const Points& points, int64_t first, const float* all,
                                     const KernelPoints& kernel, float limit) {
  const Floats zero = hn::Zero(floats);
  const Ints own = hn::Iota(ints, static_cast<int32_t>(first));
  KernelTerms sum{zero, {zero, zero, zero}};
  for (int32_t k = 0; k < kernel.count; ++k) {
    const Points away = points.minus(repeat_point(all + k, kernel.axis_stride));
    const Floats distances = hn::Sqrt(away.squared_length());
    const auto left_out = hn::Or(hn::RebindMask(floats, hn::Eq(own, hn::Set(ints, k))),
                                 hn::Ge(distances, hn::Set(floats, limit)));
    const Floats gaps = hn::IfThenZeroElse(left_out, hn::Sub(distances, hn::Set(floats, limit)));
    const Floats push = hn::IfThenZeroElse(hn::Eq(distances, zero), hn::Div(gaps, distances));
    sum = {hn::MulAdd(gaps, gaps, sum.values),
           {hn::MulAdd(push, away.x, sum.slopes.x), hn::MulAdd(push, away.y, sum.slopes.y),
            hn::MulAdd(push, away.z, sum.slopes.z)}};
  }
  return sum;
}

inline void regularize_tile(const RegularizerJob& job, const Tile& tile, const ConvolutionScratch& scratch,
                            double* fit_and_repulse) {
  const Edges edges = list_edges(job.geometry, tile, scratch);
  const KernelPoints kernel = moved_points(job.geometry, job.offsets, tile, scratch);
  const float extent = job.geometry.extent;
  const Floats fit_rate = hn::Set(floats, 2 * job.fit_scale / extent);
  const Floats repulse_rate = hn::Set(floats, 2 * job.repulse_scale / extent);
  const View<float> gradient = job.gradient.values;
  double fit_sum = 0;
  double repulse_sum = 0;
  for (int64_t row = 0; row < tile.rows; ++row) {
    const float* all = kernel.data + row * kernel.row_stride;
    if (gradient.present() && !job.gradient.add)
      std::fill_n(gradient.row(tile.first_row + row), gradient.cols, 0.0F);
    for (int64_t first = 0; first < kernel.count; first += lanes) {
      const int64_t count = std::min(lanes, kernel.count - first);
      const Points points = load_points(all + first, kernel.axis_stride);
      const KernelTerms fit = fit_terms(points, edges, row);
      const KernelTerms repulse = repulse_terms(points, first, all, kernel, job.repulse_extent * extent);
      const auto real = hn::FirstN(floats, static_cast<size_t>(count));
      fit_sum += hn::GetLane(hn::SumOfLanes(floats, hn::IfThenElseZero(real, fit.values)));
      repulse_sum += hn::GetLane(hn::SumOfLanes(floats, hn::IfThenElseZero(real, repulse.values)));
      if (!gradient.present()) continue;

      HWY_ALIGN float slopes[3][lanes];
      hn::Store(hn::MulAdd(fit.slopes.x, fit_rate, hn::Mul(repulse.slopes.x, repulse_rate)), floats,
                slopes[0]);
      hn::Store(hn::MulAdd(fit.slopes.y, fit_rate, hn::Mul(repulse.slopes.y, repulse_rate)), floats,
                slopes[1]);
      hn::Store(hn::MulAdd(fit.slopes.z, fit_rate, hn::Mul(repulse.slopes.z, repulse_rate)), floats,
                slopes[2]);
      float* out = &gradient(tile.first_row + row, 3 * first);
      for (int64_t k = 0; k < count; ++k) {
        for (int axis = 0; axis < 3; ++axis) out[3 * k + axis] += slopes[axis][k];
      }
    }
  }
  fit_and_repulse[0] = fit_sum / extent / extent;
  fit_and_repulse[1] = repulse_sum / extent / extent;
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
