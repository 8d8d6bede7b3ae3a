#pragma once

/// The searches of one cloud.

#include "cpu/geometry/forest.hpp"
#include "cpu/geometry/grid_search.hpp"

namespace kpconv::cpu {

void search_radius(const Workspace& work, const PointSet& queries, const SupportGrid& supports, float radius,
                   const Rows& rows);

/// `forest` holds the supports. Without one, it is built if it is needed.
void search_nearest(const Workspace& work, const PointSet& queries, const PointSet& supports,
                    const Forest* forest, RowOrder order, View<int32_t> table);

}  // namespace kpconv::cpu
