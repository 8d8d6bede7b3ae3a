/// A row that fills up within some radius holds the nearest supports. So most queries are answered on a grid
/// of a sampled radius, others on wider or narrower grids, and those that no grid suits by scans or trees.

#include <algorithm>

#include "cpu/geometry/grid.hpp"
#include "cpu/geometry/operators.hpp"
#include "cpu/geometry/search.hpp"
#include "cpu/tuning.hpp"

namespace kpconv::cpu {
namespace {

/// Whether its square is an ordinary float.
bool suits_grid(float radius) { return radius > 1e-17F && radius < 1e18F; }

class NearestSearch {
 public:
  /// The table is no wider than the number of finite supports.
  NearestSearch(const Workspace& work, const PointSet& queries, const PointSet& supports, const Bounds& box,
                RowOrder order, View<int32_t> table)
      : work_(work),
        queries_(queries),
        supports_(supports),
        box_(box),
        rows_{RowKind::full, order, table},
        is_hard_(no_marks(work, queries.size())) {}

  void run(const Forest* forest) {
    if (queries_.size() <= tuning::scans_for_grid) return write_by_scans(queries_);
    widen(queries_, sampled_radius(), 0);
    if (!any_marked(is_hard_)) return;
    const Subset hard =
        choose_points(work_, queries_.size(), tuning::light_grain, [&](Chunk chunk, auto keep) {
          for (int64_t i = chunk.begin; i < chunk.end; ++i) {
            if (is_hard_(i) != 0) keep(queries_.point(i), queries_.id(i));
          }
        });
    if (forest != nullptr) return forest->find_nearest(hard.set(), rows_.out);
    if (hard.set().size() <= tuning::scans_for_trees) return write_by_scans(hard.set());
    Forest(work_, supports_).find_nearest(hard.set(), rows_.out);
  }

 private:
  int64_t count() const { return rows_.out.cols; }

  /// Calls `take(i, keys)` for each finite one of the `size` points that `point_at(i)` gives.
  template <class PointAt, class Take>
  void scan(int64_t size, const PointAt& point_at, const Take& take) const {
    const int64_t min_grain = divide_up(tuning::light_grain, supports_.size());
    const int64_t grain = std::max(min_grain, std::min(size / work_.threads.count(), tuning::scan_queries));
    work_.threads.parallel_for(size, grain, [&](Chunk chunk) {
      auto keys = work_.allocate<uint64_t>(tuning::scan_queries, scan_room(count()));
      std::array<Point, tuning::scan_queries> points;
      std::array<int64_t, tuning::scan_queries> indices;
      for (int64_t next = chunk.begin; next < chunk.end;) {
        size_t found = 0;
        for (; next < chunk.end && found < points.size(); ++next) {
          points[found] = point_at(next);
          indices[found] = next;
          found += is_finite(points[found]) ? 1 : 0;
        }
        work_.geometry.scan({points.data(), found}, supports_, count(), keys);
        for (size_t i = 0; i < found; ++i) take(indices[i], &keys(static_cast<int64_t>(i)));
      }
    });
  }

  void write_by_scans(const PointSet& queries) const {
    clear_rows(work_, queries, rows_);
    scan(
        queries.size(), [&](int64_t i) { return queries.point(i); },
        [&](int64_t i, const uint64_t* keys) {
          std::transform(keys, keys + count(), rows_.out.row(queries.id(i)), id_of);
        });
  }

  float sampled_radius() const {
    std::array<float, tuning::radius_samples> radii{};
    scan(
        tuning::radius_samples,
        [&](int64_t i) { return queries_.point(queries_.sample(i, tuning::radius_samples)); },
        [&](int64_t i, const uint64_t* keys) {
          radii[i] = std::sqrt(squared_distance_of(keys[count() - 1]));
        });
    const auto end = std::partition(radii.begin(), radii.end(), suits_grid);
    if (end == radii.begin()) return mean_spacing();
    const auto chosen = radii.begin() + static_cast<int64_t>((end - radii.begin()) * tuning::sampled_share);
    std::nth_element(radii.begin(), chosen, end);
    return *chosen * tuning::radius_margin;
  }

  /// For queries that lie on supports, which any radius answers: the spacing of an evenly covered surface.
  float mean_spacing() const {
    float side = 0;
    for (int axis = 0; axis < 3; ++axis) side = std::max(side, box_.high[axis] - box_.low[axis]);
    return side > 0 ? side / std::sqrt(static_cast<float>(box_.finite)) : 1;
  }

  Leftovers search(const PointSet& queries, const PointSet& supports, const Bounds& box, float radius) const {
    return SupportGrid(work_, supports, box, radius, queries.size())
        .search(queries, radius, rows_, tuning::nearest_candidates(count(), queries.size(), supports.size()));
  }

  void widen(const PointSet& queries, float radius, int tried) {
    if (queries.size() <= tuning::scans_for_grid || tried > tuning::max_wider_grids || !suits_grid(radius)) {
      return give_up_on(queries);
    }
    const Leftovers left = search(queries, supports_, box_, radius);
    // After the first grid, half the radius has failed already.
    narrow(left.crowd, radius / 2, tried == 0 ? 0 : tuning::max_narrower_grids);
    widen(left.unfilled.set(), 2 * radius, tried + 1);
  }

  void narrow(const Crowd& crowd, float radius, int tried) {
    const PointSet queries = crowd.queries.set();
    const PointSet supports = crowd.supports.set();
    if (queries.size() == 0 || tried == tuning::max_narrower_grids || !suits_grid(radius)) {
      return give_up_on(queries);
    }
    const Leftovers left = search(queries, supports, bounds_of(work_, supports.points), radius);
    give_up_on(left.unfilled.set());
    narrow(left.crowd, radius / 2, tried + 1);
  }

  void give_up_on(const PointSet& queries) {
    work_.threads.parallel_for(queries.size(), tuning::light_grain, [&](Chunk chunk) {
      for (int64_t i = chunk.begin; i < chunk.end; ++i) is_hard_(queries.id(i) - queries_.first_id) = 1;
    });
  }

  const Workspace& work_;
  PointSet queries_;
  PointSet supports_;
  Bounds box_;
  Rows rows_;
  Array<uint8_t> is_hard_;
};

}  // namespace

void search_nearest(const Workspace& work, const PointSet& queries, const PointSet& supports,
                    const Forest* forest, RowOrder order, View<int32_t> table) {
  if (queries.size() == 0) return;
  if (forest != nullptr &&
      queries.size() <= std::max(tuning::scans_for_grid, supports.size() / tuning::supports_for_tree_query)) {
    return forest->find_nearest(queries, table);
  }
  const Bounds box = bounds_of(work, supports.points);
  if (box.finite < table.cols) {
    clear_rows(work, queries, {.out = table});
    table.cols = box.finite;
  }
  if (table.cols > 0) NearestSearch(work, queries, supports, box, order, table).run(forest);
}

void CpuSearch::find_nearest(const FindNearestArgs& args) {
  work_.threads.parallel_for(args.queries.clouds(), 1, [&](Chunk cloud) {
    search_nearest(work_, cloud_of(args.queries, cloud.index), cloud_of(args.supports, cloud.index), nullptr,
                   args.order, args.table);
  });
}

}  // namespace kpconv::cpu
