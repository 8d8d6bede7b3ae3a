#pragma once

#include <functional>
#include <optional>

#include "label/terrain/point_passes.hpp"

namespace kpconv {

/// A terrain model through some of the points. Between them it is as smooth as it can be, so a plane stays
/// one.
class GroundSurface {
 public:
  /// Nothing if no point is ground.
  static std::optional<GroundSurface> through(const PointPasses& points, double cell,
                                              const std::function<bool(int64_t row)>& is_ground);

  float height_at(float x, float y) const;

 private:
  explicit GroundSurface(Raster<float> heights) : heights_(std::move(heights)) {}

  Raster<float> heights_;
};

}  // namespace kpconv
