#include "cpu/geometry/grid_search.hpp"

#include <algorithm>

#include "core/views.hpp"
#include "cpu/geometry/grid.hpp"
#include "cpu/tuning.hpp"

namespace kpconv::cpu {
namespace {

/// Counts the copies of recent positions. It may forget one, but never counts too many.
class CopyCounter {
 public:
  int64_t add(const Point& point) {
    Entry& entry = entries_[hash_of(point) >> 22];
    if (entry.point != point) entry = {point, 0};
    return ++entry.copies;
  }

 private:
  struct Entry {
    Point point;
    int32_t copies;
  };
  std::array<Entry, 1024> entries_{};
};

/// The points of the marked cells, with no more than `max_copies` of one position in each chunk.
Subset marked_points(const Workspace& work, const Grid& grid, const uint8_t* marks, int64_t max_copies) {
  return choose_points(work, grid.size, tuning::light_grain, [&](Chunk chunk, auto keep) {
    CopyCounter counter;
    for (int64_t cell = grid.cell_of(chunk.begin); grid.starts(cell) < chunk.end; ++cell) {
      const int64_t end = marks[cell] == 0 ? 0 : std::min<int64_t>(chunk.end, grid.starts(cell + 1));
      for (int64_t i = std::max<int64_t>(chunk.begin, grid.starts(cell)); i < end; ++i) {
        const auto point = grid.point(i);
        if (max_copies == unlimited || counter.add(point) <= max_copies) keep(point, grid.ids(i));
      }
    }
  });
}

Crowd collect_crowd(const Sweep& sweep) {
  const Workspace& work = sweep.work;
  const Grid& supports = sweep.supports;
  auto needed = no_marks(work, supports.cells);
  const int64_t* keys = supports.keys.data();
  work.threads.parallel_for(sweep.queries.cells, tuning::heavy_grain, [&](Chunk chunk) {
    for (int64_t cell = chunk.begin; cell < chunk.end; ++cell) {
      if (sweep.crowded[cell] == 0) continue;
      for (const int64_t offset : sweep.column_offsets) {
        const int64_t key = sweep.queries.keys(cell) + offset;
        for (auto* near = std::lower_bound(keys, keys + supports.cells, key - 1); *near <= key + 1; ++near) {
          __atomic_store_n(&needed(near - keys), 1, __ATOMIC_RELAXED);
        }
      }
    }
  });
  // Copies of a position come in the order of their ids, so only the first `cap` can be in a row.
  return {marked_points(work, sweep.queries, sweep.crowded, unlimited),
          marked_points(work, supports, needed.data(), sweep.rows.out.cols)};
}

Subset unfilled_queries(const Sweep& sweep) {
  return choose_points(sweep.work, sweep.queries.size, tuning::light_grain, [&](Chunk chunk, auto keep) {
    const uint8_t* unfilled = sweep.unfilled;
    for (int64_t i = chunk.begin; i < chunk.end; ++i) {
      if (unfilled[i] != 0) keep(sweep.queries.point(i), sweep.queries.ids(i));
    }
  });
}

}  // namespace

void clear_rows(const Workspace& work, const PointSet& queries, const Rows& rows) {
  if (rows.kind == RowKind::ragged) return;
  work.threads.parallel_for(queries.size(), tuning::light_grain, [&](Chunk chunk) {
    for (int64_t i = chunk.begin; i < chunk.end; ++i) {
      std::ranges::fill(rows.of(queries.id(i)), rows.kind == RowKind::count ? 0 : -1);
    }
  });
}

SupportGrid::SupportGrid(const Workspace& work, const PointSet& supports, const Bounds& box, float radius,
                         int64_t max_queries)
    : work_(work), supports_(supports) {
  if (box.finite == 0) return;
  lattice_ = search_lattice(box, radius, std::max(max_queries, supports.size()));
  grid_ = build_grid(work, supports, lattice_);
}

Leftovers SupportGrid::search(const PointSet& queries, float radius, const Rows& rows,
                              int64_t max_candidates) const {
  if (queries.size() == 0 || grid_.size == 0) {
    clear_rows(work_, queries, rows);
    return {};
  }
  const bool same = same_view(queries.points, supports_.points) && queries.first_id == supports_.first_id;
  const Grid own_grid = same ? Grid() : build_grid(work_, queries, lattice_);
  const Grid& query_grid = same ? grid_ : own_grid;
  if (query_grid.size != queries.size()) clear_rows(work_, queries, rows);

  auto crowded = no_marks(work_, query_grid.cells);
  auto unfilled = no_marks(work_, rows.kind == RowKind::full ? query_grid.size : 0);
  const auto row = static_cast<int64_t>(lattice_.size[2]);
  const auto slab = static_cast<int64_t>(lattice_.size[1]) * row;
  const Sweep sweep{
      .work = work_,
      .queries = query_grid,
      .supports = grid_,
      .column_offsets = {-slab - row, -slab, -slab + row, -row, 0, row, slab - row, slab, slab + row},
      .squared_radius = radius * radius,
      .rows = rows,
      .max_candidates = max_candidates,
      .crowded = crowded.data(),
      .unfilled = unfilled.data()};
  const int64_t share = query_grid.size / (work_.threads.count() * int64_t{32});
  const int64_t grain = std::clamp<int64_t>(share, max_candidates == unlimited ? 8 : 128, 2048);
  work_.threads.parallel_for(query_grid.size, grain,
                             [&](Chunk chunk) { work_.geometry.sweep(sweep, chunk.begin, chunk.end); });

  Leftovers left;
  if (any_marked(crowded)) left.crowd = collect_crowd(sweep);
  if (any_marked(unfilled)) left.unfilled = unfilled_queries(sweep);
  return left;
}

}  // namespace kpconv::cpu
