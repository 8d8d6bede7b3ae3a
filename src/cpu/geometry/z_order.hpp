#pragma once

#include "cpu/geometry/point_set.hpp"

namespace kpconv::cpu {

/// The indices of the finite points along a Z-shaped curve, so that each stretch of them is compact. Points
/// far outside most others are placed as if they lay at their edge.
Array<int32_t> z_order(const Workspace& work, const PointSet& set);

}  // namespace kpconv::cpu
