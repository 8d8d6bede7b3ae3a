#pragma once

#include <span>

#include "label/terrain/point_passes.hpp"

namespace kpconv::airborne {

/// One wrong point on a roof or in a tree ruins a terrain model all round it. These are the rows, among those
/// of the class `ground`, that stand out of it.
struct Spikes {
  std::vector<int32_t> on_roofs;  ///< Level with the class `building`, and a storey above the other ground.
  std::vector<int32_t> above;
};

Spikes find_spikes(const PointPasses& points, View<const int32_t> classes, int32_t ground, int32_t building);

}  // namespace kpconv::airborne
