#pragma once

/// How a survey's files lie to each other.

#include <optional>
#include <vector>

#include <kpconv/survey.hpp>

#include "pipeline/squares.hpp"

namespace kpconv::survey {

/// Seen from above, in metres. It starts empty.
struct Box {
  std::array<double, 2> low{HUGE_VAL, HUGE_VAL};
  std::array<double, 2> high{-HUGE_VAL, -HUGE_VAL};

  bool empty() const { return !(low[0] <= high[0] && low[1] <= high[1]); }
  double centre(int axis) const { return low[axis] / 2 + high[axis] / 2; }
  Box widened(double margin) const {
    return {{low[0] - margin, low[1] - margin}, {high[0] + margin, high[1] + margin}};
  }
  void include(double x, double y) {
    low = {std::min(low[0], x), std::min(low[1], y)};
    high = {std::max(high[0], x), std::max(high[1], y)};
  }
  bool holds(double x, double y) const { return low[0] <= x && x <= high[0] && low[1] <= y && y <= high[1]; }
  bool holds(const Box& other) const {
    return other.empty() || (holds(other.low[0], other.low[1]) && holds(other.high[0], other.high[1]));
  }
  bool meets(const Box& other) const;
  bool meets(const GridSquare& square) const;
};

/// A sample of the ground that a file's points cover: the lowest hashes of its occupied small squares. Two
/// files' samples pick the same squares where they overlap.
struct Footprint {
  std::vector<uint32_t> hashes;  ///< Ascending.

  /// `cell` is the model's.
  void add(View<const double> points, double cell);
  /// Whether they have more ground in common than a border. Also if the samples are too small to tell.
  bool overlaps(const Footprint& other) const;
};

struct Layout {
  /// For each file. Files of one group are labelled as one cloud.
  std::vector<int> groups;
  /// The files, with those that share tiles near each other, so that few points wait at a time.
  std::vector<int> order;
  /// Files that were kept apart from an earlier one that they lie on, with that one.
  std::vector<std::pair<int, int>> stacked;
};

/// A file with an empty box is joined to none. A footprint is asked for, once, only where boxes leave a
/// doubt.
Layout lay_out(const std::vector<Box>& boxes, Joining joining,
               const std::function<Footprint(int)>& footprint_of);

}  // namespace kpconv::survey
