#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include <kpconv/array.hpp>

#include "core/numbers.hpp"
#include "label/terrain/box.hpp"

namespace kpconv {

/// Square cells over a box, on a grid that passes through 0. A position outside counts for the nearest cell.
template <class T>
class Raster {
 public:
  /// The first cell's corner is a multiple of `aligned` cells. The box is a few thousand cells wide at most.
  Raster(const Box& box, double cell, const T& fill, int aligned = 1) : cell_(cell) {
    for (int axis = 0; axis < 2 && !box.empty(); ++axis) {
      corner_[axis] = std::floor(box.low[axis] / (cell * aligned)) * cell * aligned;
      sides_[axis] = static_cast<int>((box.high[axis] - corner_[axis]) / cell) + 1;
    }
    values.assign(static_cast<size_t>(sides_[0]) * sides_[1], fill);
  }

  Raster(const std::array<double, 2>& corner, const std::array<int, 2>& sides, double cell, const T& fill)
      : values(static_cast<size_t>(sides[0]) * sides[1], fill), cell_(cell), corner_(corner), sides_(sides) {}

  /// The same cells, or blocks of `merged` by `merged` of them.
  template <class U>
  Raster<U> like(const U& fill, int merged = 1) const {
    return Raster<U>(corner_, {(width() + merged - 1) / merged, (height() + merged - 1) / merged},
                     cell_ * merged, fill);
  }

  int width() const { return sides_[0]; }
  int height() const { return sides_[1]; }
  double cell() const { return cell_; }
  double centre(int axis, int index) const { return corner_[axis] + (index + 0.5) * cell_; }

  int index_along(int axis, double coordinate) const {
    return static_cast<int>(std::clamp((coordinate - corner_[axis]) * per_cell_, 0.0, sides_[axis] - 1.0));
  }
  int index_of(double x, double y) const { return index_along(1, y) * width() + index_along(0, x); }
  bool has(int column, int row) const {
    return column >= 0 && row >= 0 && column < width() && row < height();
  }

  T& operator()(int column, int row) { return values[row * width() + column]; }
  const T& operator()(int column, int row) const { return values[row * width() + column]; }
  T& under(const float* point) { return values[index_of(point[0], point[1])]; }
  const T& under(const float* point) const { return values[index_of(point[0], point[1])]; }

  /// Calls `visit(column, row)` for each cell.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (int row = 0; row < height(); ++row) {
      for (int column = 0; column < width(); ++column) visit(column, row);
    }
  }

  /// Calls `visit` with the value of each cell up to `reach` cells away along both axes.
  template <class Visit>
  void around(int column, int row, int reach, const Visit& visit) const {
    const int right = std::min(column + reach, width() - 1);
    for (int y = std::max(row - reach, 0); y <= std::min(row + reach, height() - 1); ++y) {
      for (int x = std::max(column - reach, 0); x <= right; ++x) visit((*this)(x, y));
    }
  }

  std::vector<T> values;

 private:
  double cell_;
  double per_cell_ = 1 / cell_;
  std::array<double, 2> corner_{};
  std::array<int, 2> sides_{1, 1};
};

/// In a raster of heights, a cell without points.
constexpr float no_height = HUGE_VALF;

/// Points whose x is NaN are left out, here and wherever rasters are made of points.
inline bool is_left_out(const float* point) { return std::isnan(point[0]); }

inline Box box_of(View<const float> points) {
  std::array low{no_height, no_height};
  std::array high{-no_height, -no_height};
  for (int64_t row = 0; row < points.rows; ++row) {
    if (is_left_out(points.row(row))) continue;
    for (int axis = 0; axis < 2; ++axis) {
      low[axis] = std::min(low[axis], points(row, axis));
      high[axis] = std::max(high[axis], points(row, axis));
    }
  }
  return {{low[0], low[1]}, {high[0], high[1]}};
}

/// Lowers each cell to its lowest point.
inline void lower_to(Raster<float>& lowest, View<const float> points) {
  for (int64_t row = 0; row < points.rows; ++row) {
    if (is_left_out(points.row(row))) continue;
    float& height = lowest.under(points.row(row));
    height = std::min(height, points(row, 2));
  }
}

}  // namespace kpconv
