#pragma once

#include "cpu/geometry/geometry_kernels.hpp"
#include "cpu/geometry/point_set.hpp"

namespace kpconv::cpu {

Bounds bounds_of(const Workspace& work, View<const float> points);

/// Cells just wider than the radius, over the supports' box, with keys that leave room for this many indices.
Lattice search_lattice(const Bounds& supports, float radius, int64_t max_points);

Grid build_grid(const Workspace& work, const PointSet& set, const Lattice& lattice);

}  // namespace kpconv::cpu
