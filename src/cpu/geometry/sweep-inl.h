/// Radius search on two sorted grids. The queries of a cell share one list of candidates, copied from the 27
/// cells round it, and test them without branches.

#if defined(KPCONV_CPU_GEOMETRY_SWEEP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_GEOMETRY_SWEEP_INL_H
#undef KPCONV_CPU_GEOMETRY_SWEEP_INL_H
#else
#define KPCONV_CPU_GEOMETRY_SWEEP_INL_H
#endif

#include <hwy/cache_control.h>

#include <algorithm>
#include <limits>

#include "cpu/geometry/distances-inl.h"
#include "cpu/geometry/geometry_kernels.hpp"
#include "cpu/geometry/select-inl.h"
#include "cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

struct Candidates {
  float* x;
  float* y;
  float* z;
  int32_t* ids;
  int64_t size;

  HWY_INLINE Floats squared_distances(const Query& query, int64_t i) const {
    return query.squared_distances(hn::Load(floats, x + i), hn::Load(floats, y + i), hn::Load(floats, z + i));
  }
};

/// Room for a cell's candidates and a query's hits, which grows on demand.
class SweepScratch {
 public:
  explicit SweepScratch(const Workspace& work) : work_(work) { reserve(2 * tuning::longest_ranked_row); }

  void reserve(int64_t count) {
    if (HWY_LIKELY(count + vector_slack <= coordinates_.cols())) return;
    const int64_t width = round_up(count + count / 4 + vector_slack, 16);
    coordinates_ = work_.allocate<float>(4, width);
    integers_ = work_.allocate<int32_t>(4, width);
  }

  Candidates candidates() { return {&coordinates_(0), &coordinates_(1), &coordinates_(2), &integers_(0), 0}; }
  Hits hits() { return {&coordinates_(3), &integers_(1), &integers_(2), &integers_(3), 0}; }

 private:
  const Workspace& work_;
  Array<float> coordinates_;
  Array<int32_t> integers_;
};

/// The supports round a cell lie in nine runs of three cells. As the queries' cells ascend, so does each run.
class Neighborhood {
 public:
  explicit Neighborhood(const Sweep& sweep) : sweep_(sweep) {}

  /// Returns the number of supports round the cell with this key.
  HWY_INLINE int64_t advance_to(int64_t key) {
    const int64_t* keys = sweep_.supports.keys.data();
    const int32_t* starts = sweep_.supports.starts.data();
    int64_t total = 0;
    for (int run = 0; run < 9; ++run) {
      const int64_t lowest = key + sweep_.column_offsets[run] - 1;
      int64_t cell = cursors_[run];
      if (HWY_UNLIKELY(keys[cell + stride] < lowest)) cell = gallop(cell, lowest);
      cell += count_less<stride>(keys + cell, lowest);
      cursors_[run] = cell;
      begins_[run] = starts[cell];
      ends_[run] = starts[cell + count_less<4>(keys + cell, lowest + 3)];
      total += ends_[run] - begins_[run];
    }
    return total;
  }

  HWY_INLINE void copy_to(Candidates& list) const {
    const Grid& grid = sweep_.supports;
    const float* HWY_RESTRICT x = &grid.coordinates(0);
    const float* HWY_RESTRICT y = &grid.coordinates(1);
    const float* HWY_RESTRICT z = &grid.coordinates(2);
    const int32_t* HWY_RESTRICT ids = grid.ids.data();
    for (int run = 0; run < 9; ++run) {
      const int64_t begin = begins_[run];
      const int64_t length = ends_[run] - begin;
      // Copying too much is cheaper than a branch that is hard to predict.
      int64_t i = 0;
      do {
        for (int64_t step = 0; step < 16; step += lanes, i += lanes) {
          hn::StoreU(hn::LoadU(floats, x + begin + i), floats, list.x + list.size + i);
          hn::StoreU(hn::LoadU(floats, y + begin + i), floats, list.y + list.size + i);
          hn::StoreU(hn::LoadU(floats, z + begin + i), floats, list.z + list.size + i);
          hn::StoreU(hn::LoadU(ints, ids + begin + i), ints, list.ids + list.size + i);
        }
      } while (i < length);
      list.size += length;
    }
    // The spare lanes of the last vector are infinitely far away.
    hn::StoreU(hn::Set(floats, INFINITY), floats, list.x + list.size);
    hn::StoreU(hn::Zero(floats), floats, list.y + list.size);
    hn::StoreU(hn::Zero(floats), floats, list.z + list.size);
  }

 private:
  static constexpr int64_t stride = 8;

  template <int Count>
  static HWY_INLINE int64_t count_less(const int64_t* keys, int64_t limit) {
    const hn::CappedTag<int64_t, Count> tag;
    size_t count = 0;
    for (size_t i = 0; i < Count; i += hn::Lanes(tag)) {
      count += hn::CountTrue(tag, hn::Lt(hn::LoadU(tag, keys + i), hn::Set(tag, limit)));
    }
    return static_cast<int64_t>(count);
  }

  int64_t gallop(int64_t cell, int64_t lowest) const {
    const int64_t* keys = sweep_.supports.keys.data();
    const int64_t cells = sweep_.supports.cells;
    int64_t step = stride;
    for (; cell + step < cells && keys[cell + step] < lowest; step *= 2) cell += step;
    if (step <= 2 * stride && keys[cell + stride] >= lowest) return cell;
    return std::lower_bound(keys + cell, keys + std::min(cells, cell + step), lowest) - keys;
  }

  const Sweep& sweep_;
  int64_t cursors_[9] = {};
  int32_t begins_[9] = {};
  int32_t ends_[9] = {};
};

HWY_INLINE void collect_hits(const Query& query, const Candidates& list, Floats limit, Hits& hits) {
  for (int64_t i = 0; i < list.size; i += lanes) {
    const Floats distances = list.squared_distances(query, i);
    const Selection within(hn::Lt(distances, limit));
    store_selected(within, distances, hits.distances + hits.size);
    store_selected(within, hn::Load(ints, list.ids + i), hits.ids + hits.size);
    hits.size += within.size();
  }
}

HWY_INLINE int32_t nearest_hit(const Query& query, const Candidates& list, Floats limit, float* distances) {
  Floats minimum = limit;
  for (int64_t i = 0; i < list.size; i += lanes) {
    const Floats these = list.squared_distances(query, i);
    hn::Store(these, floats, distances + i);
    minimum = hn::Min(minimum, these);
  }
  minimum = hn::MinOfLanes(floats, minimum);
  if (hn::GetLane(minimum) >= hn::GetLane(limit)) return -1;
  Ints best = hn::Set(ints, std::numeric_limits<int32_t>::max());
  for (int64_t i = 0; i < list.size; i += lanes) {
    const auto tied = hn::RebindMask(ints, hn::Eq(hn::Load(floats, distances + i), minimum));
    best = hn::Min(best, hn::IfThenElse(tied, hn::Load(ints, list.ids + i), best));
  }
  return hn::GetLane(hn::MinOfLanes(ints, best));
}

/// Returns false if the row must be full and is not.
HWY_INLINE bool write_query(const Sweep& sweep, const Query& query, const Candidates& list, Hits hits,
                            std::span<int32_t> row) {
  const RowKind kind = sweep.rows.kind;
  const Floats limit = hn::Set(floats, sweep.squared_radius);
  if (row.size() == 1 && kind != RowKind::count) {
    row[0] = nearest_hit(query, list, limit, hits.distances);
    return row[0] >= 0 || kind != RowKind::full;
  }
  collect_hits(query, list, limit, hits);
  if (kind == RowKind::full && hits.size < std::ssize(row)) return false;
  if (kind == RowKind::count) {
    row[0] = static_cast<int32_t>(hits.size);
  } else {
    select_row(sweep, hits, row.data(), std::ssize(row));
  }
  return true;
}

inline void sweep(const Sweep& sweep, int64_t begin, int64_t end) {
  const Grid& queries = sweep.queries;
  const int32_t* starts = queries.starts.data();
  const Rows rows = sweep.rows;
  SweepScratch scratch(sweep.work);
  Neighborhood neighborhood(sweep);

  for (int64_t cell = queries.cell_of(begin); starts[cell] < end; ++cell) {
    const int64_t count = neighborhood.advance_to(queries.keys(cell));
    const int64_t last = std::min<int64_t>(end, starts[cell + 1]);
    const int64_t first = std::max<int64_t>(begin, starts[cell]);
    if (count > sweep.max_candidates) {
      if (starts[cell] >= begin) sweep.crowded[cell] = 1;
      continue;
    }
    if (rows.kind == RowKind::full && count < rows.out.cols) {
      std::fill(sweep.unfilled + first, sweep.unfilled + last, 1);
      continue;
    }
    scratch.reserve(count);
    Candidates list = scratch.candidates();
    neighborhood.copy_to(list);

    bool written = false;
    for (int64_t i = first; i < last; ++i) {
      const std::span<int32_t> row = rows.of(queries.ids(i));
      // The rows of a cloud in no spatial order are all over memory.
      const std::span<int32_t> later_row = rows.of(queries.ids(std::min(i + 8, queries.size - 1)));
      hwy::Prefetch(later_row.data());
      hwy::Prefetch(later_row.data() + later_row.size() / 2);
      hwy::Prefetch(later_row.data() + later_row.size() - (later_row.empty() ? 0 : 1));
      if (HWY_UNLIKELY(written && queries.point(i) == queries.point(i - 1))) {
        std::ranges::copy(rows.of(queries.ids(i - 1)), row.begin());
        continue;
      }
      written = write_query(sweep, Query(queries.point(i)), list, scratch.hits(), row);
      if (!written) sweep.unfilled[i] = 1;
    }
  }
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
