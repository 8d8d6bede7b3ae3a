#include "io/crs/lengths.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"

namespace kpconv::io {
namespace {

constexpr int64_t max_samples = 4096;
constexpr size_t min_samples = 100;

/// Of all but a few strays, such as rows of zeros. Nothing for too few points.
std::optional<Bounds> usual_bounds(View<const double> points) {
  std::array<std::vector<double>, 3> axes;
  for (int64_t row = 0; row < points.rows; row += points.rows / max_samples + 1) {
    const double* const point = points.row(row);
    if (!std::isfinite(point[0] + point[1] + point[2]) || (point[0] == 0 && point[1] == 0)) continue;
    for (int axis = 0; axis < 3; ++axis) axes[axis].push_back(point[axis]);
  }
  const size_t count = axes[0].size();
  if (count < min_samples) return {};
  Bounds bounds{};
  for (int axis = 0; axis < 3; ++axis) {
    std::ranges::sort(axes[axis]);
    bounds.min[axis] = axes[axis][count / 50];
    bounds.max[axis] = axes[axis][count - 1 - count / 50];
  }
  return bounds;
}

/// Taken as metres, they are a needle within the range of longitudes and latitudes, in either order.
bool look_like_degrees(const Bounds& bounds) {
  const auto& [low, high] = bounds;
  const double across = std::max(high[0] - low[0], high[1] - low[1]);
  const auto [smaller, larger] = std::minmax({std::abs(low[0]), std::abs(low[1])});
  return smaller <= 90 && larger <= 360 && across > 0 && across < 0.2 && high[2] - low[2] > 100 * across;
}

bool look_geocentric(const Bounds& bounds) {
  const double radius = std::hypot(bounds.min[0], bounds.min[1], bounds.min[2]);
  return radius > 6.35e6 && radius < 6.39e6 && std::abs(bounds.min[2]) > 1e4;
}

}  // namespace

void check_map_coordinates(View<const double> points, const Units& units) {
  const std::optional<Bounds> bounds = units.assumed ? usual_bounds(points) : std::nullopt;
  const bool degrees = units.degrees || (bounds && look_like_degrees(*bounds));
  if (!degrees && !units.geocentric && !(bounds && look_geocentric(*bounds))) return;
  fail(ErrorCode::model_mismatch,
       "the coordinates {} {}, and this needs lengths on a map; project the cloud first, as with 'pdal "
       "translate IN OUT reprojection --filters.reprojection.out_srs=EPSG:CODE' (see docs/pdal.md){}",
       bounds ? "seem to be" : "are", degrees ? "in degrees" : "geocentric",
       bounds ? ", or give '--units m' if they are metres" : "");
}

}  // namespace kpconv::io
