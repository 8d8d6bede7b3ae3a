#pragma once

/// What the land looks like over hundreds of metres. From nearby, a flat roof is a flat field. But a roof
/// stands above what is round it and can only be reached by a step, while a hill can be walked up and the top
/// of a cliff is wider than any building.

#include "label/terrain/raster.hpp"

namespace kpconv::airborne {

/// In metres. A raster of lowest points has these cells, and its corner is a multiple of `relief_block` of
/// them.
constexpr double relief_cell = 2;
constexpr int relief_block = 4;
/// How far round a tile the land is looked at.
constexpr double relief_reach = 160;

struct Relief {
  /// The metres to climb in steps to get here, from land that a morphological opening of 40 m leaves as it
  /// is.
  float near_step = 0;
  float far_step = 0;  ///< The same for 216 m.
  float gaps = 0;      ///< The share of the land within 48 m that gave no echo, as water often does.
};

inline Raster<float> empty_lowest(const Box& box) { return {box, relief_cell, no_height, relief_block}; }

Raster<Relief> relief_of(const Raster<float>& lowest);

/// `Relief::near_step` alone.
Raster<float> near_steps_of(const Raster<float>& lowest);

}  // namespace kpconv::airborne
