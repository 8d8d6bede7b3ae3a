#include "cpu/geometry/search.hpp"

#include "cpu/geometry/grid.hpp"
#include "cpu/geometry/operators.hpp"
#include "cpu/tuning.hpp"

namespace kpconv::cpu {
namespace {

SupportGrid grid_for(const Workspace& work, const PointSet& queries, const PointSet& supports, float radius) {
  return {work, supports, bounds_of(work, supports.points), radius, queries.size()};
}

Crowd search_uncrowded(const PointSet& queries, const SupportGrid& supports, float radius, const Rows& rows) {
  const bool can_shrink = rows.kind == RowKind::capped && radius > 1e-17F;
  const int64_t max_candidates = can_shrink ? tuning::crowded_candidates(rows.out.cols) : unlimited;
  return supports.search(queries, radius, rows, max_candidates).crowd;
}

/// A row that fills up within half the radius is the same row, and far cheaper where points are dense.
void search_crowd(const Workspace& work, const Crowd& crowd, float radius, const Rows& rows) {
  const PointSet queries = crowd.queries.set();
  const PointSet supports = crowd.supports.set();
  if (queries.size() == 0) return;
  const float half = radius / 2;
  const Crowd denser = search_uncrowded(queries, grid_for(work, queries, supports, half), half, rows);
  search_crowd(work, denser, half, rows);

  const Subset unfilled =
      choose_points(work, queries.size(), tuning::light_grain, [&](Chunk chunk, auto keep) {
        for (int64_t i = chunk.begin; i < chunk.end; ++i) {
          if (rows.of(queries.id(i)).back() < 0) keep(queries.point(i), queries.id(i));
        }
      });
  if (unfilled.set().size() == 0) return;
  grid_for(work, unfilled.set(), supports, radius).search(unfilled.set(), radius, rows, unlimited);
}

void search_clouds(const Workspace& work, const Search& search, const Rows& rows) {
  work.threads.parallel_for(search.queries.clouds(), 1, [&](Chunk cloud) {
    const PointSet queries = cloud_of(search.queries, cloud.index);
    if (queries.size() == 0) return;
    const SupportGrid grid = grid_for(work, queries, cloud_of(search.supports, cloud.index), search.radius);
    search_radius(work, queries, grid, search.radius, rows);
  });
}

}  // namespace

void search_radius(const Workspace& work, const PointSet& queries, const SupportGrid& supports, float radius,
                   const Rows& rows) {
  search_crowd(work, search_uncrowded(queries, supports, radius, rows), radius, rows);
}

void CpuSearch::find_neighbors(const FindNeighborsArgs& args) {
  search_clouds(work_, args.search, {RowKind::capped, args.order, args.table});
}

void CpuSearch::count_neighbors(const CountNeighborsArgs& args) {
  search_clouds(work_, args.search, {.kind = RowKind::count, .out = args.counts});
}

}  // namespace kpconv::cpu
