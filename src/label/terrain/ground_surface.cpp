#include "label/terrain/ground_surface.hpp"

#include "label/terrain/plane.hpp"

namespace kpconv {
namespace {

constexpr int relaxations = 6;

/// In whole numbers, so that the points' order does not matter.
struct Sum {
  static constexpr float unit = 4096;

  std::array<int64_t, 3> position{};
  int64_t count = 0;

  double mean(int axis) const {
    return static_cast<double>(position[axis]) / unit / static_cast<double>(count);
  }
};

/// Between the cells' centres, and on for half a cell past the outer ones.
float interpolated(const Raster<float>& heights, double x, double y) {
  const auto span = [&](int axis, double coordinate, int count) {
    const double at = (coordinate - heights.centre(axis, 0)) / heights.cell();
    const int first = static_cast<int>(std::clamp(at, 0.0, std::max(count - 2.0, 0.0)));
    return std::tuple(first, std::min(first + 1, count - 1),
                      static_cast<float>(std::clamp(at - first, -0.5, 1.5)));
  };
  const auto [left, right, east] = span(0, x, heights.width());
  const auto [bottom, top, north] = span(1, y, heights.height());
  const float lower = heights(left, bottom) + east * (heights(right, bottom) - heights(left, bottom));
  const float upper = heights(left, top) + east * (heights(right, top) - heights(left, top));
  return lower + north * (upper - lower);
}

/// A cell's points may lie off its centre, so its mean is moved there along the slope of those round it.
float height_at_centre(const Raster<Sum>& sums, int column, int row) {
  const Sum& own = sums(column, row);
  const std::array origin{own.mean(0), own.mean(1), own.mean(2)};
  PlaneFit fit;
  sums.around(column, row, 1, [&](const Sum& other) {
    if (other.count == 0) return;
    fit.add(static_cast<float>(other.mean(0) - origin[0]), static_cast<float>(other.mean(1) - origin[1]),
            static_cast<float>(other.mean(2) - origin[2]));
  });
  const Plane plane = fit.plane(static_cast<float>(0.1 * sums.cell()));
  return static_cast<float>(origin[2] + plane.along_x * (sums.centre(0, column) - origin[0]) +
                            plane.along_y * (sums.centre(1, row) - origin[1]));
}

Raster<Sum> halved(const Raster<Sum>& sums) {
  Raster<Sum> coarse = sums.like(Sum(), 2);
  sums.for_each([&](int column, int row) {
    Sum& sum = coarse(column / 2, row / 2);
    std::ranges::transform(sum.position, sums(column, row).position, sum.position.begin(), std::plus());
    sum.count += sums(column, row).count;
  });
  return coarse;
}

/// An empty cell starts from a coarser surface, and then takes the mean of its neighbours a few times.
Raster<float> surface_of(const Threads& threads, const Raster<Sum>& sums) {
  Raster<float> heights = sums.like(0.0F);
  std::vector<std::array<int, 2>> empty;
  sums.for_each([&](int column, int row) {
    if (sums(column, row).count == 0) empty.push_back({column, row});
  });
  threads.parallel_for(sums.height(), 32, [&](Chunk chunk) {
    for (auto row = static_cast<int>(chunk.begin); row < chunk.end; ++row) {
      for (int column = 0; column < sums.width(); ++column) {
        if (sums(column, row).count > 0) heights(column, row) = height_at_centre(sums, column, row);
      }
    }
  });
  if (empty.empty()) return heights;
  const Raster<float> coarse = surface_of(threads, halved(sums));
  for (const auto& [column, row] : empty)
    heights(column, row) = interpolated(coarse, sums.centre(0, column), sums.centre(1, row));
  for (int pass = 0; pass < relaxations; ++pass) {
    for (const auto& [column, row] : empty) {
      // Along the border, only neighbours on both sides keep a slope.
      const bool across = column > 0 && column + 1 < heights.width();
      const bool along = row > 0 && row + 1 < heights.height();
      const float sum = (across ? heights(column - 1, row) + heights(column + 1, row) : 0) +
                        (along ? heights(column, row - 1) + heights(column, row + 1) : 0);
      if (across || along) heights(column, row) = sum * (across && along ? 0.25F : 0.5F);
    }
  }
  return heights;
}

}  // namespace

std::optional<GroundSurface> GroundSurface::through(const PointPasses& points, double cell,
                                                    const std::function<bool(int64_t)>& is_ground) {
  Raster<Sum> sums(points.box(), cell, Sum());
  const std::vector<int32_t> rows =
      points.rows_where([&](int32_t row, const float*) { return is_ground(row); });
  if (rows.empty()) return {};
  for (const int32_t row : rows) {
    Sum& sum = sums.under(points[row]);
    for (int axis = 0; axis < 3; ++axis)
      sum.position[axis] += static_cast<int64_t>(points[row][axis] * Sum::unit);
    ++sum.count;
  }
  return GroundSurface(surface_of(points.threads(), sums));
}

float GroundSurface::height_at(float x, float y) const { return interpolated(heights_, x, y); }

}  // namespace kpconv
