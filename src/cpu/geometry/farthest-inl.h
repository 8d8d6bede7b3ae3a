/// The steps of farthest-point sampling, each of which visits only the leaves near the new sample.

#if defined(KPCONV_CPU_GEOMETRY_FARTHEST_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_GEOMETRY_FARTHEST_INL_H
#undef KPCONV_CPU_GEOMETRY_FARTHEST_INL_H
#else
#define KPCONV_CPU_GEOMETRY_FARTHEST_INL_H
#endif

#include "cpu/geometry/distances-inl.h"
#include "cpu/geometry/sampling_tree.hpp"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

struct Gap {
  float width;
  int32_t id;
};

template <int Size>
HWY_INLINE Gap widest_of(const SamplingTree::Gaps<Size>& gaps) {
  Floats widest = hn::Load(floats, gaps.widths.data());
  for (int i = lanes; i < Size; i += lanes) widest = hn::Max(widest, hn::Load(floats, &gaps.widths[i]));
  widest = hn::MaxOfLanes(floats, widest);
  Ints lowest = hn::Set(ints, INT32_MAX);
  for (int i = 0; i < Size; i += lanes) {
    const auto tied = hn::RebindMask(ints, hn::Eq(hn::Load(floats, &gaps.widths[i]), widest));
    lowest = hn::IfThenElse(tied, hn::Min(lowest, hn::Load(ints, &gaps.ids[i])), lowest);
  }
  return {hn::GetLane(widest), hn::GetLane(hn::MinOfLanes(ints, lowest))};
}

HWY_INLINE Gap narrow_leaf(SamplingTree::Leaf& leaf, const Query& sample, int32_t id) {
  for (int i = 0; i < tuning::sampling_leaf; i += lanes) {
    const Floats distances =
        sample.squared_distances(hn::Load(floats, &leaf.axes[0][i]), hn::Load(floats, &leaf.axes[1][i]),
                                 hn::Load(floats, &leaf.axes[2][i]));
    const auto taken = hn::RebindMask(floats, hn::Eq(hn::Load(ints, &leaf.gaps.ids[i]), hn::Set(ints, id)));
    const Floats narrowed = hn::Min(distances, hn::Load(floats, &leaf.gaps.widths[i]));
    hn::Store(hn::IfThenElse(taken, hn::Set(floats, SamplingTree::closed), narrowed), floats,
              &leaf.gaps.widths[i]);
  }
  return widest_of(leaf.gaps);
}

/// A bit for each child that the sample changes. Rounding keeps order, so no point is nearer than its box.
HWY_INLINE uint32_t touched_children(const SamplingTree::Branch& branch, const Query& sample, int32_t id) {
  uint32_t bits = 0;
  for (int i = 0; i < tuning::sampling_fan; i += lanes) {
    const auto nearest = [&](int axis, Floats coordinate) HWY_ATTR {
      return hn::Min(hn::Max(coordinate, hn::Load(floats, &branch.low[axis][i])),
                     hn::Load(floats, &branch.high[axis][i]));
    };
    const Floats distances =
        sample.squared_distances(nearest(0, sample.x), nearest(1, sample.y), nearest(2, sample.z));
    const auto holds = hn::RebindMask(floats, hn::Eq(hn::Load(ints, &branch.gaps.ids[i]), hn::Set(ints, id)));
    bits |= bits_of(hn::Or(holds, hn::Lt(distances, hn::Load(floats, &branch.gaps.widths[i])))) << i;
  }
  return bits;
}

inline Gap narrow_branch(const SamplingTree& tree, int level, int64_t index, const Query& sample,
                         int32_t id) {
  SamplingTree::Branch& branch = tree.levels[level][index];
  for (uint32_t bits = touched_children(branch, sample, id); bits != 0; bits &= bits - 1) {
    const int slot = std::countr_zero(bits);
    const int64_t child = index * tuning::sampling_fan + slot;
    const Gap gap = level == 0 ? narrow_leaf(tree.leaves[child], sample, id)
                               : narrow_branch(tree, level - 1, child, sample, id);
    branch.gaps.widths[slot] = gap.width;
    branch.gaps.ids[slot] = gap.id;
  }
  return widest_of(branch.gaps);
}

inline void take_farthest(const SamplingTree& tree, View<const float> points, int32_t first,
                          View<int32_t> out) {
  Gap gap{INFINITY, first};
  for (int64_t taken = 0; taken < out.rows; ++taken) {
    if (taken % 1024 == 1023) check_interruption();
    out(taken) = gap.id;
    const Query sample({points(gap.id, 0), points(gap.id, 1), points(gap.id, 2)});
    gap = narrow_branch(tree, tree.top, 0, sample, gap.id);
  }
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
