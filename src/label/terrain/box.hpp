#pragma once

#include <algorithm>
#include <array>
#include <cmath>

namespace kpconv {

/// Seen from above, in metres. It starts empty.
struct Box {
  std::array<double, 2> low{HUGE_VAL, HUGE_VAL};
  std::array<double, 2> high{-HUGE_VAL, -HUGE_VAL};

  bool empty() const { return !(low[0] <= high[0] && low[1] <= high[1]); }
  double centre(int axis) const { return low[axis] / 2 + high[axis] / 2; }
  double longer_side() const { return std::max(high[0] - low[0], high[1] - low[1]); }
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
  /// Whether they share `minimum` along both axes, or half of a side that is shorter.
  bool overlaps(const Box& other, double minimum) const {
    return std::ranges::all_of(std::array{0, 1}, [&](int axis) {
      const double shared = std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]);
      return shared >=
             std::min({minimum, (high[axis] - low[axis]) / 2, (other.high[axis] - other.low[axis]) / 2});
    });
  }
  bool meets(const Box& other) const {
    return low[0] <= other.high[0] && other.low[0] <= high[0] && low[1] <= other.high[1] &&
           other.low[1] <= high[1];
  }
};

}  // namespace kpconv
