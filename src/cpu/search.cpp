#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "core/views.hpp"
#include "cpu/algorithms.hpp"
#include "cpu/grid.hpp"
#include "cpu/tuning.hpp"

namespace kpconv::cpu {
namespace {

/// Some of a grid's points, copied.
class Subset {
 public:
  Subset() = default;
  Subset(const Workspace& work, int64_t capacity)
      : points_(work.allocate<float>(capacity, 3)), ids_(work.allocate<int32_t>(capacity)) {}

  void add(const std::array<float, 3>& point, int32_t id) {
    std::ranges::copy(point, &points_(size_));
    ids_(size_++) = id;
  }

  int64_t size() const { return size_; }
  PointSet set() const { return {{points_.data(), size_, 3}, 0, ids_.data()}; }

 private:
  Array<float> points_;
  Array<int32_t> ids_;
  int64_t size_ = 0;
};

std::array<float, 3> point_of(const Grid& grid, int64_t i) {
  return {grid.coordinates(0, i), grid.coordinates(1, i), grid.coordinates(2, i)};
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

Crowd collect_crowd(const Sweep& sweep) {
  const Grid& queries = sweep.queries;
  const Grid& supports = sweep.supports;
  Crowd crowd{Subset(sweep.work, queries.size), Subset(sweep.work, supports.size)};
  auto needed = sweep.work.allocate<uint8_t>(supports.cells);
  std::ranges::fill(needed, 0);
  const int64_t* keys = supports.keys.data();
  for (int64_t cell = 0; cell < queries.cells; ++cell) {
    if (sweep.crowded[cell] == 0) continue;
    for (int64_t i = queries.starts(cell); i < queries.starts(cell + 1); ++i) {
      crowd.queries.add(point_of(queries, i), queries.ids(i));
    }
    for (const int64_t offset : sweep.column_offsets) {
      const int64_t key = queries.keys(cell) + offset;
      for (auto* near = std::lower_bound(keys, keys + supports.cells, key - 1); *near <= key + 1; ++near) {
        needed(near - keys) = 1;
      }
    }
  }

  // Copies of a position come in the order of their ids, so only the first `cap` can be in a row.
  CopyCounter counter;
  for (int64_t cell = 0; cell < supports.cells; ++cell) {
    for (int64_t i = supports.starts(cell); needed(cell) != 0 && i < supports.starts(cell + 1); ++i) {
      const auto point = point_of(supports, i);
      if (counter.add(point) <= sweep.out.cols) crowd.supports.add(point, supports.ids(i));
    }
  }
  return crowd;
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
    if (crowd.queries.size() == 0) return;

    const PointSet crowded = crowd.queries.set();
    run(crowded, crowd.supports.set(), radius / 2);
    Subset unfilled(work_, crowd.queries.size());
    for (int64_t i = 0; i < crowd.queries.size(); ++i) {
      const float* point = crowded.points.row(i);
      if (out_(crowded.id(i), out_.cols - 1) < 0) unfilled.add({point[0], point[1], point[2]}, crowded.id(i));
    }
    sweep(unfilled.set(), crowd.supports.set(), radius, unlimited);
  }

 private:
  static constexpr int64_t unlimited = std::numeric_limits<int64_t>::max();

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
