#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>

#include "core/views.hpp"
#include "cpu/algorithms.hpp"
#include "cpu/grid.hpp"
#include "cpu/tuning.hpp"

namespace kpconv::cpu {
namespace {

constexpr int64_t unlimited = std::numeric_limits<int64_t>::max();

/// Chosen points, copied.
struct Subset {
  Array<float> points;
  Array<int32_t> ids;

  PointSet set() const { return {points, 0, ids.data()}; }
};

/// Keeps in order what `choose(Chunk, keep)` passes to `keep(point, id)`. It is called twice for each chunk.
template <class Choose>
Subset choose_points(const Workspace& work, int64_t size, int64_t grain, const Choose& choose) {
  auto firsts = work.allocate<int64_t>(divide_up(size, grain) + 1);
  firsts(0) = 0;
  work.threads.parallel_for(size, grain, [&](Chunk chunk) {
    int64_t count = 0;
    choose(chunk, [&](const std::array<float, 3>& /*point*/, int32_t /*id*/) { ++count; });
    firsts(chunk.index + 1) = count;
  });
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  const int64_t total = firsts(firsts.rows() - 1);
  Subset subset{work.allocate<float>(total, 3), work.allocate<int32_t>(total)};
  work.threads.parallel_for(total == 0 ? 0 : size, grain, [&](Chunk chunk) {
    int64_t next = firsts(chunk.index);
    choose(chunk, [&](const std::array<float, 3>& point, int32_t id) {
      for (int axis = 0; axis < 3; ++axis) subset.points(next, axis) = point[axis];
      subset.ids(next++) = id;
    });
  });
  return subset;
}

/// Counts the copies of recent positions. It may forget one, but never counts too many.
class CopyCounter {
 public:
  int64_t add(const std::array<float, 3>& point) {
    uint32_t hash = 0;
    for (const float coordinate : point) hash = (hash ^ std::bit_cast<uint32_t>(coordinate)) * 0x9E3779B1U;
    Entry& entry = entries_[hash >> 22];
    if (entry.point != point) entry = {point, 0};
    return ++entry.copies;
  }

 private:
  struct Entry {
    std::array<float, 3> point;
    int32_t copies;
  };
  std::array<Entry, 1024> entries_{};
};

/// The queries that a sweep left out, and the supports that they may need.
struct Crowd {
  Subset queries;
  Subset supports;
};

/// The points of the marked cells, with no more than `most_copies` of one position in each chunk.
Subset marked_points(const Workspace& work, const Grid& grid, const uint8_t* marks, int64_t most_copies) {
  return choose_points(work, grid.size, tuning::light_grain, [&](Chunk chunk, auto keep) {
    CopyCounter counter;
    for (int64_t cell = grid.cell_of(chunk.begin); grid.starts(cell) < chunk.end; ++cell) {
      const int64_t end = marks[cell] == 0 ? 0 : std::min<int64_t>(chunk.end, grid.starts(cell + 1));
      for (int64_t i = std::max<int64_t>(chunk.begin, grid.starts(cell)); i < end; ++i) {
        const auto point = grid.point(i);
        if (most_copies == unlimited || counter.add(point) <= most_copies) keep(point, grid.ids(i));
      }
    }
  });
}

Crowd collect_crowd(const Sweep& sweep) {
  const Workspace& work = sweep.work;
  const Grid& supports = sweep.supports;
  auto needed = work.allocate<uint8_t>(supports.cells);
  std::ranges::fill(needed, 0);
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
          marked_points(work, supports, needed.data(), sweep.out.cols)};
}

class CloudSearch {
 public:
  CloudSearch(const Workspace& work, RowOrder order, bool count_only, View<int32_t> out)
      : work_(work), order_(order), count_only_(count_only), out_(out) {}

  /// A row that fills up within half the radius is the same row, and far cheaper where points are dense.
  void run(const PointSet& queries, const PointSet& supports, float radius) const {
    const bool can_shrink = !count_only_ && radius > 1e-17F;
    const Crowd crowd =
        sweep(queries, supports, radius, can_shrink ? tuning::crowded_candidates(out_.cols) : unlimited);
    const PointSet crowded = crowd.queries.set();
    if (crowded.points.rows == 0) return;

    run(crowded, crowd.supports.set(), radius / 2);
    const Subset unfilled =
        choose_points(work_, crowded.points.rows, tuning::light_grain, [&](Chunk chunk, auto keep) {
          for (int64_t i = chunk.begin; i < chunk.end; ++i) {
            const float* point = crowded.points.row(i);
            if (out_(crowded.id(i), out_.cols - 1) < 0) keep({point[0], point[1], point[2]}, crowded.id(i));
          }
        });
    sweep(unfilled.set(), crowd.supports.set(), radius, unlimited);
  }

 private:
  void clear_rows(const PointSet& queries) const {
    work_.threads.parallel_for(queries.points.rows, tuning::light_grain, [&](Chunk chunk) {
      for (int64_t i = chunk.begin; i < chunk.end; ++i) {
        std::fill_n(out_.row(queries.id(i)), out_.cols, count_only_ ? 0 : -1);
      }
    });
  }

  Crowd sweep(const PointSet& queries, const PointSet& supports, float radius,
              int64_t most_candidates) const {
    if (queries.points.rows == 0) return {};
    const Bounds box = bounds_of(work_, supports.points);
    if (box.finite == 0) {
      clear_rows(queries);
      return {};
    }
    const Lattice lattice = search_lattice(box, radius, std::max(queries.points.rows, supports.points.rows));
    const Grid support_grid = build_grid(work_, supports, lattice);
    const bool same = same_view(queries.points, supports.points) && queries.first_id == supports.first_id;
    const Grid own_grid = same ? Grid() : build_grid(work_, queries, lattice);
    const Grid& query_grid = same ? support_grid : own_grid;
    if (query_grid.size != queries.points.rows) clear_rows(queries);

    auto crowded = work_.allocate<uint8_t>(query_grid.cells);
    std::ranges::fill(crowded, 0);
    const auto row = static_cast<int64_t>(lattice.size[2]);
    const auto slab = static_cast<int64_t>(lattice.size[1]) * row;
    const Sweep job{
        work_,           query_grid,
        support_grid,    {-slab - row, -slab, -slab + row, -row, 0, row, slab - row, slab, slab + row},
        radius * radius, order_,
        count_only_,     out_,
        most_candidates, crowded.data()};
    const int64_t share = query_grid.size / (work_.threads.count() * int64_t{32});
    const int64_t grain = std::clamp<int64_t>(share, most_candidates == unlimited ? 8 : 128, 2048);
    work_.threads.parallel_for(query_grid.size, grain,
                               [&](Chunk chunk) { work_.geometry.sweep(job, chunk.begin, chunk.end); });
    if (std::ranges::find(crowded, 1) == crowded.end()) return {};
    return collect_crowd(job);
  }

  const Workspace& work_;
  RowOrder order_;
  bool count_only_;
  View<int32_t> out_;
};

void search_clouds(const Workspace& work, const Search& search, const CloudSearch& cloud_search) {
  work.threads.parallel_for(search.queries.clouds(), 1, [&](Chunk cloud) {
    const auto set_of = [&](const Batch& batch) {
      const int64_t first = batch.starts[cloud.begin];
      return PointSet{rows_of(batch.points, first, batch.starts[cloud.end]), first};
    };
    cloud_search.run(set_of(search.queries), set_of(search.supports), search.radius);
  });
}

}  // namespace

void find_neighbors(const Workspace& work, const Search& search, RowOrder order, View<int32_t> table) {
  search_clouds(work, search, CloudSearch(work, order, false, table));
}

void count_neighbors(const Workspace& work, const Search& search, View<int32_t> counts) {
  search_clouds(work, search, CloudSearch(work, RowOrder::any, true, counts));
}

}  // namespace kpconv::cpu
