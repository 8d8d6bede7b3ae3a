#pragma once

#include <span>

#include "label/tiles/squares.hpp"

namespace kpconv {

/// Floats from an origin near a square, through which the grids of all rasters pass.
class LocalFrame {
 public:
  /// `height` is that of most of the square's points.
  LocalFrame(const GridSquare& square, double height)
      : origin_{multiple_near(square.box().low[0], 48), multiple_near(square.box().low[1], 48),
                multiple_near(height, 256)},
        widest_(square.size + 256) {}

  /// A room's square is infinite, so its frame lies round one of its points.
  LocalFrame(const GridSquare& square, const Scan& scan)
      : LocalFrame(std::isfinite(square.size) ? square : around(scan.point(scan.size() / 2)),
                   usual_height(scan)) {
    if (std::isinf(square.size)) widest_ = highest;
  }

  const Position& origin() const { return origin_; }

  /// Beyond the bounds lie only stand-ins for a missing value, which must not make a raster large.
  std::array<float, 3> operator()(const Position& point) const {
    return {bounded(point[0] - origin_[0], widest_), bounded(point[1] - origin_[1], widest_),
            bounded(point[2] - origin_[2], highest)};
  }

  Box operator()(const Box& box) const {
    const auto low = (*this)(Position{box.low[0], box.low[1], 0});
    const auto high = (*this)(Position{box.high[0], box.high[1], 0});
    return {{low[0], low[1]}, {high[0], high[1]}};
  }

  /// The median of a sample of a scan's points, or of those in `rows`. They are finite, and there are some.
  static double usual_height(const Scan& scan, std::span<const int32_t> rows = {}) {
    const int64_t count = rows.empty() ? scan.size() : std::ssize(rows);
    std::vector<double> sample;
    for (int64_t i = 0; i < count; i += count / 255 + 1)
      sample.push_back(scan.point(rows.empty() ? i : rows[i])[2]);
    std::ranges::sort(sample);
    return sample[sample.size() / 2];
  }

 private:
  static constexpr double highest = 1e6;

  static GridSquare around(const Position& point) { return {place_of(point[0], point[1], 1), 1}; }
  static double multiple_near(double value, double unit) { return std::round(value / unit) * unit; }
  static float bounded(double value, double maximum) {
    return static_cast<float>(value > -maximum ? std::min(value, maximum) : -maximum);
  }

  Position origin_;
  double widest_;
};

}  // namespace kpconv
