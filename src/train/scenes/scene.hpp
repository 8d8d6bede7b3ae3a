#pragma once

/// A few surveys never show all that the land does: cliffs, quarries, runways, lakes, halls. Generated scenes
/// do, and their labels are beyond doubt.

#include <vector>

#include "core/random.hpp"
#include "label/airborne/features.hpp"

namespace kpconv::scenes {

/// Points round the origin in metres, with what `airborne::write_measured` writes, and LAS's codes.
struct ScannedPoints {
  void add(double x, double y, double z, int32_t code, float echo, float intensity,
           const airborne::Relief& relief = {}) {
    points.insert(points.end(), {static_cast<float>(x), static_cast<float>(y), static_cast<float>(z)});
    features.resize(features.size() + airborne::feature_count);
    airborne::write_measured(relief, echo, intensity, &features[features.size() - airborne::feature_count]);
    codes.push_back(code);
  }

  std::vector<float> points;
  std::vector<float> features;
  std::vector<int32_t> codes;
};

/// Makes up a landscape, and scans a disc of it with `density` pulses to a square metre. It is never empty.
ScannedPoints generate_scene(double radius, double density, Random& random);

}  // namespace kpconv::scenes
