/// What an edge counts for: its nearest kernel point, its influence, and the sigmoid that scales it.

#if defined(KPCONV_CPU_CONVOLUTION_INFLUENCE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_CONVOLUTION_INFLUENCE_INL_H
#undef KPCONV_CPU_CONVOLUTION_INFLUENCE_INL_H
#else
#define KPCONV_CPU_CONVOLUTION_INFLUENCE_INL_H
#endif

#include <cmath>

#include <hwy/contrib/math/math-inl.h>

#include "cpu/convolution/edges-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

/// Below this an exponential is nothing, and its products would be slow denormals.
constexpr float min_exponent = -80;

class InfluenceCurve {
 public:
  InfluenceCurve(Influence kind, float extent)
      : kind_(kind),
        rate_(kind == Influence::gaussian ? gaussian_rate(extent) : 1 / extent),
        squared_reach_(kind == Influence::linear && extent > 0 ? extent * extent : INFINITY) {}

  /// Only a squared distance below this has an influence.
  float squared_reach() const { return squared_reach_; }

  HWY_INLINE Floats at(Floats squared_distances) const {
    const Floats one = hn::Set(floats, 1);
    if (kind_ == Influence::linear)
      return hn::NegMulAdd(hn::Sqrt(squared_distances), hn::Set(floats, rate_), one);
    if (kind_ == Influence::constant) return one;
    const Floats exponent = hn::Mul(squared_distances, hn::Set(floats, -rate_));
    const auto counts = hn::Gt(exponent, hn::Set(floats, min_exponent));
    return hn::IfThenElseZero(counts, hn::Exp(floats, hn::IfThenElseZero(counts, exponent)));
  }

  /// The gradient of `modulation * h` by the kernel point is this times the way from it to the support.
  HWY_INLINE float pull(float squared_distance, float modulation, float modulated_influence) const {
    if (kind_ == Influence::gaussian) return 2 * rate_ * modulated_influence;
    if (kind_ == Influence::constant || squared_distance == 0) return 0;
    return modulation * rate_ / std::sqrt(squared_distance);
  }

 private:
  Influence kind_;
  float rate_;
  float squared_reach_;
};

HWY_INLINE Floats sigmoid(Floats x) {
  const Floats one = hn::Set(floats, 1);
  const Floats minimum = hn::Set(floats, min_exponent);
  const Floats exponent = hn::Min(hn::Max(hn::Neg(x), minimum), hn::Neg(minimum));
  return hn::IfThenElse(hn::Eq(x, x), hn::Div(one, hn::Add(one, hn::Exp(floats, exponent))), x);
}

/// Kernel points that all queries share, or moved ones. With those, a vector of edges has only one query.
struct KernelPoints {
  const float* data;
  int64_t count;
  int64_t point_stride;
  int64_t axis_stride;
  int64_t row_stride;

  HWY_INLINE const float* of_edge(const Edges& edges, int64_t i) const {
    return data + (edges.tags[i] >> edges.index_bits) * row_stride;
  }
};

HWY_INLINE KernelPoints shared_points(View<const float> points) {
  return {points.data, points.rows, points.stride, 1, 0};
}

/// Fills `edges.closest`, and `minimum` with the squared distances.
HWY_NOINLINE inline void find_closest(const Edges edges, const KernelPoints kernel, float* minimum) {
  for (int64_t i = 0; i < edges.size; i += lanes) {
    const Points offsets = edges.load(i);
    const float* point = kernel.of_edge(edges, i);
    Floats best = hn::Set(floats, INFINITY);
    Ints closest = hn::Set(ints, -1);
    for (int32_t k = 0; k < kernel.count; ++k, point += kernel.point_stride) {
      const Floats distances = offsets.minus(repeat_point(point, kernel.axis_stride)).squared_length();
      closest = hn::IfThenElse(hn::RebindMask(ints, hn::Lt(distances, best)), hn::Set(ints, k), closest);
      best = hn::Min(distances, best);
    }
    hn::Store(closest, ints, edges.closest + i);
    hn::Store(best, floats, minimum + i);
  }
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
