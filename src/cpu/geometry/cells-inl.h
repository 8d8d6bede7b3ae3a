/// From points to the keys of their cells.

#if defined(KPCONV_CPU_GEOMETRY_CELLS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_GEOMETRY_CELLS_INL_H
#undef KPCONV_CPU_GEOMETRY_CELLS_INL_H
#else
#define KPCONV_CPU_GEOMETRY_CELLS_INL_H
#endif

#include <algorithm>

#include "cpu/geometry/geometry_kernels.hpp"
#include "cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

/// Loads the points from `first` on, and NaN for those past the end.
template <class Tag>
HWY_INLINE void load_points(Tag tag, const View<const float>& points, int64_t first, hn::Vec<Tag>& x,
                            hn::Vec<Tag>& y, hn::Vec<Tag>& z) {
  constexpr int64_t width = hn::MaxLanes(Tag());
  if (HWY_LIKELY(points.stride == 3 && first + width <= points.rows)) {
    return hn::LoadInterleaved3(tag, points.data + 3 * first, x, y, z);
  }
  HWY_ALIGN float axes[3][width];
  for (int64_t i = 0; i < width; ++i) {
    for (int axis = 0; axis < 3; ++axis)
      axes[axis][i] = first + i < points.rows ? points(first + i, axis) : NAN;
  }
  x = hn::LoadU(tag, axes[0]);
  y = hn::LoadU(tag, axes[1]);
  z = hn::LoadU(tag, axes[2]);
}

/// 0 for a finite point, else NaN.
template <class Vector>
HWY_INLINE Vector poison_of(Vector x, Vector y, Vector z) {
  return hn::Add(hn::Add(hn::Sub(x, x), hn::Sub(y, y)), hn::Sub(z, z));
}

inline Bounds bounds(View<const float> points) {
  const Floats infinity = hn::Set(floats, INFINITY);
  Floats low[3] = {infinity, infinity, infinity};
  Floats high[3] = {hn::Neg(infinity), hn::Neg(infinity), hn::Neg(infinity)};
  Bounds box;
  for (int64_t i = 0; i < points.rows; i += lanes) {
    Floats axes[3];
    load_points(floats, points, i, axes[0], axes[1], axes[2]);
    const auto finite = hn::Eq(poison_of(axes[0], axes[1], axes[2]), hn::Zero(floats));
    box.finite += static_cast<int64_t>(hn::CountTrue(floats, finite));
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = hn::Min(low[axis], hn::IfThenElse(finite, axes[axis], infinity));
      high[axis] = hn::Max(high[axis], hn::IfThenElse(finite, axes[axis], hn::Neg(infinity)));
    }
  }
  for (int axis = 0; axis < 3; ++axis) {
    box.low[axis] = hn::GetLane(hn::MinOfLanes(floats, low[axis]));
    box.high[axis] = hn::GetLane(hn::MaxOfLanes(floats, high[axis]));
  }
  return box;
}

template <bool ForSearch>
HWY_INLINE void write_items(View<const float> points, const Lattice lattice, int64_t first_index,
                            uint64_t* HWY_RESTRICT items) {
  const hn::ScalableTag<double> doubles;
  const hn::Rebind<float, decltype(doubles)> narrow;
  const hn::RebindToUnsigned<decltype(doubles)> words;
  constexpr int64_t width = hn::MaxLanes(decltype(doubles)());
  const auto inverse = hn::Set(doubles, lattice.inverse_cell);
  const auto narrow_inverse = hn::Set(narrow, static_cast<float>(lattice.inverse_cell));
  const double per_period[3] = {1 / lattice.period[0], 1 / lattice.period[1], 1 / lattice.period[2]};
  auto indices = hn::Iota(words, static_cast<uint64_t>(first_index));

  for (int64_t i = 0; i < points.rows; i += width) {
    hn::Vec<decltype(narrow)> axes[3];
    load_points(narrow, points, i, axes[0], axes[1], axes[2]);
    auto key = hn::Zero(doubles);
    for (int axis = 0; axis < 3; ++axis) {
      auto cell = ForSearch ? hn::Floor(hn::Mul(hn::PromoteTo(doubles, axes[axis]), inverse))
                            : hn::PromoteTo(doubles, hn::Floor(hn::Mul(axes[axis], narrow_inverse)));
      cell = hn::Sub(cell, hn::Set(doubles, lattice.first[axis]));
      if constexpr (ForSearch) {
        const auto period = hn::Set(doubles, lattice.period[axis]);
        cell = hn::NegMulAdd(hn::Floor(hn::Mul(cell, hn::Set(doubles, per_period[axis]))), period, cell);
        cell = hn::Min(cell, hn::Sub(hn::Set(doubles, lattice.period[axis] - 1), cell));
        // Queries may lie outside the supports' box. The last cell of an axis stays empty, so that a step off
        // either end of a row finds nothing.
        cell = hn::Min(cell, hn::Set(doubles, lattice.size[axis] - 2));
        cell = hn::Max(cell, hn::Zero(doubles));
      }
      key = hn::MulAdd(key, hn::Set(doubles, lattice.size[axis]), cell);
    }
    const auto poison = hn::PromoteTo(doubles, poison_of(axes[0], axes[1], axes[2]));
    key = hn::IfThenElse(hn::Eq(poison, hn::Zero(doubles)), key, hn::Set(doubles, lattice.keys()));
    // Adding 2^52 leaves the integer in the low bits, and the shift drops the exponent.
    const auto bits = hn::BitCast(words, hn::Add(key, hn::Set(doubles, 0x1p52)));
    const auto item = hn::Or(hn::ShiftLeftSame(bits, lattice.index_bits), indices);
    indices = hn::Add(indices, hn::Set(words, width));
    if (HWY_LIKELY(i + width <= points.rows)) {
      hn::StoreU(item, words, items + i);
    } else {
      uint64_t last[width];
      hn::StoreU(item, words, last);
      std::copy_n(last, points.rows - i, items + i);
    }
  }
}

inline void subsampling_items(View<const float> points, const Lattice& lattice, int64_t first_index,
                              uint64_t* items) {
  write_items<false>(points, lattice, first_index, items);
}

inline void search_items(View<const float> points, const Lattice& lattice, int64_t first_index,
                         uint64_t* items) {
  write_items<true>(points, lattice, first_index, items);
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
