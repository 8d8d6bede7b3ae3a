#include "label/airborne/fringes.hpp"

namespace kpconv::airborne {
namespace {

// In metres. The first is more than a scanner's noise spans.
constexpr float thickest_ground = 0.13F;
constexpr float highest_grass = 0.5F;

}  // namespace

std::vector<int32_t> find_grass(const PointPasses& points, View<const int32_t> classes, int32_t ground,
                                const std::array<int32_t, 3>& plants, const GroundSurface& surface) {
  const auto height_of = [&](const float* point) { return point[2] - surface.height_at(point[0], point[1]); };
  Raster<uint8_t> grassy(points.box(), 1, 0);
  points.for_each([&](int32_t row, const float* point) {
    if (std::ranges::count(plants, classes(row)) > 0 && height_of(point) < highest_grass)
      mark(grassy.under(point));
  });
  const auto is_under_grass = [&](int32_t row, const float* point) {
    return classes(row) == ground && grassy.under(point) != 0;
  };
  Raster<float> lowest(points.box(), 0.5, no_height);
  points.for_each([&](int32_t row, const float* point) {
    if (is_under_grass(row, point)) keep_first(lowest.under(point), height_of(point));
  });
  return points.rows_where([&](int32_t row, const float* point) {
    return is_under_grass(row, point) && height_of(point) > lowest.under(point) + thickest_ground;
  });
}

std::vector<int32_t> find_banks(const PointPasses& points, View<const int32_t> classes, int32_t ground,
                                int32_t water) {
  std::vector<int32_t> rows =
      points.rows_where([&](int32_t row, const float*) { return classes(row) == water; });
  if (rows.empty()) return rows;
  Raster<uint8_t> land(points.box(), 1, 0);
  points.for_each([&](int32_t row, const float* point) {
    if (classes(row) == ground) mark(land.under(point));
  });
  std::erase_if(rows, [&](int32_t row) {
    bool offshore = true;
    land.around(land.index_along(0, points[row][0]), land.index_along(1, points[row][1]), 1,
                [&](uint8_t dry) { offshore &= dry == 0; });
    return offshore;
  });
  return rows;
}

}  // namespace kpconv::airborne
