#pragma once

/// Generated vegetation, which a pulse may pass through.

#include <vector>

#include "label/terrain/box.hpp"
#include "train/scenes/terrain.hpp"

namespace kpconv::scenes {

/// A tree's crown, or a shrub.
struct Crown {
  /// Adds the heights at which a pulse from above meets leaves.
  void meet(double x, double y, Random& random, std::vector<double>& heights) const;
  Box box() const { return Box{centre, centre}.widened(1.4 * radius); }

  std::array<double, 2> centre{};
  double radius = 0;
  double bottom = 0;
  double top = 0;
  bool conical = false;
  double free_path = 1;  ///< The mean way from one leaf to the next.
  Waves lumps;
};

/// Lone trees, hedges, scrub or a forest within `radius` of the origin.
std::vector<Crown> plant(const Terrain& terrain, double radius, Random& random);

}  // namespace kpconv::scenes
