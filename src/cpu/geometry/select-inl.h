/// From the supports within the radius to a row of a neighbour table.

#if defined(KPCONV_CPU_GEOMETRY_SELECT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_GEOMETRY_SELECT_INL_H
#undef KPCONV_CPU_GEOMETRY_SELECT_INL_H
#else
#define KPCONV_CPU_GEOMETRY_SELECT_INL_H
#endif

#include <algorithm>
#include <bit>
#include <cmath>

#include "cpu/geometry/geometry_kernels.hpp"
#include "cpu/simd/vectors-inl.h"
#include "cpu/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

/// The supports within the radius of one query, and room to select among them.
struct Hits {
  float* distances;  ///< Squared.
  int32_t* ids;
  int32_t* ranks;
  int32_t* ranked_ids;
  int64_t size;

  /// Lets loops run over whole vectors.
  HWY_INLINE void seal() const { hn::StoreU(hn::Set(floats, INFINITY), floats, distances + size); }
};

HWY_INLINE int64_t count_below(const Hits& hits, float limit) {
  Ints counts = hn::Zero(ints);
  for (int64_t i = 0; i < hits.size; i += lanes) {
    const auto below = hn::Lt(hn::LoadU(floats, hits.distances + i), hn::Set(floats, limit));
    counts = hn::Sub(counts, hn::VecFromMask(ints, hn::RebindMask(ints, below)));
  }
  return hn::GetLane(hn::SumOfLanes(ints, counts));
}

HWY_INLINE void keep_below(Hits& hits, float limit) {
  int64_t kept = 0;
  for (int64_t i = 0; i < hits.size; i += lanes) {
    const Floats distances = hn::LoadU(floats, hits.distances + i);
    const Ints ids = hn::LoadU(ints, hits.ids + i);
    const Selection below(hn::Lt(distances, hn::Set(floats, limit)));
    store_selected(below, distances, hits.distances + kept);
    store_selected(below, ids, hits.ids + kept);
    kept += below.size();
  }
  hits.size = kept;
  hits.seal();
}

/// Shrinks the radius until little more than `cap` hits are left, as far as ties allow.
inline void shrink_toward(Hits& hits, int64_t cap, int64_t enough, float squared_radius) {
  float low = 0;
  float high = squared_radius;
  int64_t below_low = 0;
  for (int attempt = 0; attempt < 24 && hits.size > enough; ++attempt) {
    // On a surface the count grows in step with the squared radius. Bisection is for everything else.
    const float share = (0.5F * (cap + enough) - below_low) / (hits.size - below_low);
    const float limit = low + (high - low) * (attempt < 3 ? share : 0.5F);
    const int64_t below = count_below(hits, limit);
    if (below < cap) {
      low = limit;
      below_low = below;
    } else {
      high = limit;
      keep_below(hits, limit);
    }
  }
}

/// Ranks `Vectors` vectors of hits, from `first` on, and returns the sum of their ranks.
template <int Vectors, bool BreakTies>
HWY_INLINE Ints rank_block(const Hits& hits, int64_t first) {
  Ints distances[Vectors];
  Ints ids[Vectors];
  Ints ranks[Vectors];
  for (int v = 0; v < Vectors; ++v) {
    // Floats that are not negative order as their bits do.
    distances[v] = hn::BitCast(ints, hn::LoadU(floats, hits.distances + first + v * lanes));
    ids[v] = hn::LoadU(ints, hits.ids + first + v * lanes);
    ranks[v] = hn::Zero(ints);
  }
  for (int64_t other = 0; other < hits.size; ++other) {
    const Ints distance = hn::BitCast(ints, hn::Set(floats, hits.distances[other]));
    for (int v = 0; v < Vectors; ++v) {
      Ints rival = distance;
      if constexpr (BreakTies) {
        rival = hn::Add(rival, hn::VecFromMask(ints, hn::Lt(hn::Set(ints, hits.ids[other]), ids[v])));
      }
      ranks[v] = hn::Sub(ranks[v], hn::VecFromMask(ints, hn::Lt(rival, distances[v])));
    }
  }
  Ints sum = hn::Zero(ints);
  for (int v = 0; v < Vectors; ++v) {
    hn::StoreU(ranks[v], ints, hits.ranks + first + v * lanes);
    sum = hn::Add(sum, ranks[v]);
  }
  return sum;
}

/// Counts for each hit how many come before it. Returns whether those counts all differ.
template <bool BreakTies>
HWY_INLINE bool rank_hits(const Hits& hits) {
  Ints sum = hn::Zero(ints);
  int64_t first = 0;
  for (; hits.size - first > 5 * lanes; first += 4 * lanes) {
    sum = hn::Add(sum, rank_block<4, BreakTies>(hits, first));
  }
  const int64_t vectors = divide_up(hits.size - first, lanes);
  if (vectors == 1) sum = hn::Add(sum, rank_block<1, BreakTies>(hits, first));
  if (vectors == 2) sum = hn::Add(sum, rank_block<2, BreakTies>(hits, first));
  if (vectors == 3) sum = hn::Add(sum, rank_block<3, BreakTies>(hits, first));
  if (vectors == 4) sum = hn::Add(sum, rank_block<4, BreakTies>(hits, first));
  if (vectors == 5) sum = hn::Add(sum, rank_block<5, BreakTies>(hits, first));
  // Each spare lane comes after every hit.
  const int64_t spare = first + vectors * lanes - hits.size;
  return hn::GetLane(hn::SumOfLanes(ints, sum)) == hits.size * (hits.size - 1) / 2 + spare * hits.size;
}

inline void sort_long_row(const Workspace& work, const Hits& hits, int64_t cap) {
  auto keys = work.allocate<uint64_t>(hits.size);
  for (int64_t i = 0; i < hits.size; ++i) keys(i) = neighbor_key(hits.distances[i], hits.ids[i]);
  uint64_t* last = keys.begin() + std::min(cap, hits.size);
  std::nth_element(keys.begin(), last, keys.end());
  std::sort(keys.begin(), last);
  std::transform(keys.begin(), last, hits.ranked_ids, id_of);
}

/// Writes the first `size` ids, as far as they fit, and then padding. `ids` has room for a ranked row.
HWY_INLINE void write_row(const int32_t* ids, int64_t size, int32_t* HWY_RESTRICT row, int64_t cap) {
  if (cap < lanes || cap > tuning::longest_ranked_row) {
    size = std::min(size, cap);
    std::copy_n(ids, size, row);
    std::fill(row + size, row + cap, -1);
    return;
  }
  const auto write_vector = [&](int64_t i) HWY_ATTR {
    const auto used = hn::Lt(hn::Iota(ints, 0), hn::Set(ints, static_cast<int32_t>(size - i)));
    hn::StoreU(hn::IfThenElse(used, hn::LoadU(ints, ids + i), hn::Set(ints, -1)), ints, row + i);
  };
  for (int64_t i = 0; i < cap - lanes; i += lanes) write_vector(i);
  write_vector(cap - lanes);
}

HWY_INLINE void select_row(const Sweep& sweep, Hits hits, int32_t* row, int64_t cap) {
  if (sweep.rows.order == RowOrder::any && hits.size <= cap) return write_row(hits.ids, hits.size, row, cap);
  hits.seal();
  const int64_t enough = cap + std::max<int64_t>(16, cap / 4);
  if (hits.size > enough) shrink_toward(hits, cap, enough, sweep.squared_radius);
  if (HWY_LIKELY(hits.size <= tuning::longest_ranked_row)) {
    if (!rank_hits<false>(hits)) rank_hits<true>(hits);
    for (int64_t i = 0; i < hits.size; ++i) hits.ranked_ids[hits.ranks[i]] = hits.ids[i];
  } else {
    sort_long_row(sweep.work, hits, cap);
  }
  write_row(hits.ranked_ids, hits.size, row, cap);
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
