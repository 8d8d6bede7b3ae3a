#pragma once

/// The network labels cells of a third of a metre. These find the points that it misses where ground meets
/// grass or water.

#include "label/terrain/ground_surface.hpp"

namespace kpconv::airborne {

/// The rows of the class `ground` that stand above the lowest ground beside them, where the `plants` grow
/// low.
std::vector<int32_t> find_grass(const PointPasses& points, View<const int32_t> classes, int32_t ground,
                                const std::array<int32_t, 3>& plants, const GroundSurface& surface);

/// The rows of the class `water` that have ground within a metre or so: a bank is as level as the water.
std::vector<int32_t> find_banks(const PointPasses& points, View<const int32_t> classes, int32_t ground,
                                int32_t water);

}  // namespace kpconv::airborne
