#pragma once

#include <functional>

#include "train/scenes/scene.hpp"

namespace kpconv::scenes {

/// The height of the ground, and that of the highest solid thing, at a position.
using Clearance = std::function<std::array<double, 2>(double x, double y)>;

/// The wires and supports of a line, from a street's cable to a pylon's, that crosses the disc of `radius`
/// round the origin. `density` is the scan's.
ScannedPoints generate_power_line(double radius, double density, const Clearance& clearance, Random& random);

}  // namespace kpconv::scenes
