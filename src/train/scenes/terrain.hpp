#pragma once

/// Generated bare earth, in metres. Whatever marks it lies within `radius` of the origin, where the sample
/// is.

#include <optional>
#include <vector>

#include "train/scenes/draws.hpp"

namespace kpconv::scenes {

/// A line or a closed shape, with a wavy edge.
class Outline {
 public:
  static Outline line(double radius, Random& random);
  static Outline closed(double min_half, double max_half, double radius, Random& random);

  /// Positive on one side of a line, and outside a shape.
  double distance(double x, double y) const;
  const Frame& frame() const { return frame_; }
  /// Moves it so that the origin lies about this much further out.
  void shift(double distance);

 private:
  Frame frame_;
  std::array<double, 2> straight_{};  ///< Half the sides of the rectangle that a shape is rounded from.
  double rounding_ = 0;               ///< 0 for a line.
  Waves bends_;
  Waves notches_;
};

/// A profile that follows an outline: a cliff, terraces, a quarry, a mound, a gorge, ditches or a dyke.
class Landform {
 public:
  Landform(double radius, Random& random);
  /// A cutting or a river bed that is worth a bridge.
  static Landform valley(double radius, Random& random);
  /// The levels of a town on a hill.
  static Landform terraces(double radius, Random& random);

  double height(double x, double y) const;
  const Frame& frame() const { return outline_.frame(); }
  double half_width() const { return flat_ + run_; }

 private:
  Landform() = default;
  double ramp(double distance) const;

  Outline outline_;
  double rise_ = 0;    ///< Of one step.
  double run_ = 1;     ///< Of its face.
  double flat_ = 0;    ///< The tread of a step, or half the floor of a channel or the crest of a dyke.
  int steps_ = 0;      ///< 0 for a channel or a dyke.
  double period_ = 0;  ///< Of channels that repeat.
  bool rounded_ = false;
  Waves unevenness_;  ///< Of the rise, as a share.
};

class Terrain {
 public:
  /// A `level` one is fit to build a hall on.
  Terrain(double radius, bool level, Random& random);

  void add(const Landform& landform) { landforms_.push_back(landform); }
  /// Sinks a lake or a river into the land.
  void flood(double radius, Random& random);

  struct Spot {
    double height = 0;
    double offshore = 0;  ///< Positive on water.
  };
  Spot at(double x, double y) const;
  double height(double x, double y) const { return at(x, y).height; }

 private:
  double dry_height(double x, double y) const;

  struct Water {
    Outline shore;
    double half_width = 0;  ///< Of a river, or 0.
    double level = 0;
    double bank_height = 0;
    double bank_run = 0;
    double valley_run = 0;
  };

  std::array<double, 2> slope_{};
  std::vector<Waves> hills_;
  std::vector<Landform> landforms_;
  std::optional<Water> water_;
};

}  // namespace kpconv::scenes
