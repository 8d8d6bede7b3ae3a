#pragma once

#include <array>

#include <kpconv/training.hpp>

#include "core/random.hpp"

namespace kpconv {

/// One sample's augmentation. It takes and gives positions from the sample's centre.
class Distortion {
 public:
  using Point = std::array<float, 3>;

  /// Changes nothing.
  Distortion() = default;
  Distortion(const Augmentation& maximum, const ModelInfo& model, Random& random);

  /// No two points come closer, seen from above, than this share of their distance.
  double min_scale() const { return min_scale_; }

  /// How much wider a sample may be, now that it is sparser, and still have about its usual number of cells.
  /// The coarse levels learn of large objects from such samples, at no cost.
  double widening() const { return widening_; }

  /// The share to keep of the points of a class, or of the ignored ones for -1.
  float kept(int32_t label) const { return kept_.empty() ? 1 : kept_[label + 1]; }

  bool has_hall() const { return has_hall_; }

  /// Turns, mirrors and scales.
  Point moved(const Point& point) const {
    return {plane_[0] * point[0] + plane_[1] * point[1], plane_[2] * point[0] + plane_[3] * point[1],
            height_ * point[2]};
  }

  /// Puts a moved point on the new terrain, and adds noise.
  Point disturbed(Point point, Random& random) const;

 private:
  struct Wave {
    float x = 0;  ///< Turns for each metre.
    float y = 0;
    float phase = 0;
    float height = 0;
  };

  std::array<float, 4> plane_{1, 0, 0, 1};
  float height_ = 1;
  double min_scale_ = 1;
  double widening_ = 1;
  float slope_x_ = 0;
  float slope_y_ = 0;
  std::vector<Wave> waves_;
  float noise_ = 0;
  bool has_hall_ = false;
  std::vector<float> kept_;
};

}  // namespace kpconv
