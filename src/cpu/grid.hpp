#pragma once

#include "cpu/geometry_kernels.hpp"
#include "cpu/workspace.hpp"

namespace kpconv::cpu {

/// Points of one cloud, and what the caller calls them: `ids[i]`, or without ids `first_id + i`.
struct PointSet {
  View<const float> points;
  int64_t first_id = 0;
  const int32_t* ids = nullptr;

  int32_t id(int64_t i) const { return ids != nullptr ? ids[i] : static_cast<int32_t>(first_id + i); }
};

/// Cells just wider than the radius, over the supports' box, with keys that leave room for this many indices.
Lattice search_lattice(const Bounds& supports, float radius, int64_t most_points);

Grid build_grid(const Workspace& work, const PointSet& set, const Lattice& lattice);

}  // namespace kpconv::cpu
