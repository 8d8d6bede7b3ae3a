#pragma once

/// One search of one cloud on one grid: the step that radius search and nearest neighbours repeat.

#include <limits>

#include "cpu/geometry/geometry_kernels.hpp"
#include "cpu/geometry/point_set.hpp"

namespace kpconv::cpu {

constexpr int64_t unlimited = std::numeric_limits<int64_t>::max();

/// The queries of crowded cells, and the supports that they may need.
struct Crowd {
  Subset queries;
  Subset supports;
};

/// The queries whose rows a search did not write.
struct Leftovers {
  Crowd crowd;
  Subset unfilled;  ///< Only with `RowKind::full`.
};

/// Borrowed supports, sorted for searches up to a radius.
class SupportGrid {
 public:
  /// `box` is that of the supports.
  SupportGrid(const Workspace& work, const PointSet& supports, const Bounds& box, float radius,
              int64_t max_queries);

  /// Leaves out the queries of a cell with more than `max_candidates`.
  Leftovers search(const PointSet& queries, float radius, const Rows& rows, int64_t max_candidates) const;

 private:
  const Workspace& work_;
  PointSet supports_;
  Lattice lattice_;
  Grid grid_;
};

/// Writes the rows of queries that have no neighbours.
void clear_rows(const Workspace& work, const PointSet& queries, const Rows& rows);

}  // namespace kpconv::cpu
