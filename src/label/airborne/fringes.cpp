#include "label/airborne/fringes.hpp"

namespace kpconv::airborne {
namespace {

// In metres. The first is more than a scanner's noise spans.
constexpr float thickest_ground = 0.13F;
constexpr float highest_grass = 0.5F;

}  // namespace

std::vector<int32_t> find_grass(View<const float> points, View<const int32_t> classes, int32_t ground,
                                const std::array<int32_t, 3>& plants, const GroundSurface& surface) {
  const auto height_of = [&](int32_t row) {
    return points(row, 2) - surface.height_at(points(row, 0), points(row, 1));
  };
  const Box box = box_of(points);
  Raster<uint8_t> grassy(box, 1, 0);
  for (int32_t row = 0; row < points.rows; ++row) {
    if (std::ranges::count(plants, classes(row)) == 0) continue;
    if (uint8_t& own = grassy.under(points.row(row)); own == 0 && height_of(row) < highest_grass) own = 1;
  }
  Raster<float> lowest(box, 0.5, no_height);
  std::vector<int32_t> rows;
  for (int32_t row = 0; row < points.rows; ++row) {
    if (classes(row) != ground || grassy.under(points.row(row)) == 0) continue;
    float& own = lowest.under(points.row(row));
    own = std::min(own, height_of(row));
    rows.push_back(row);
  }
  std::erase_if(
      rows, [&](int32_t row) { return height_of(row) <= lowest.under(points.row(row)) + thickest_ground; });
  return rows;
}

std::vector<int32_t> find_banks(View<const float> points, View<const int32_t> classes, int32_t ground,
                                int32_t water) {
  std::vector<int32_t> rows;
  for (int32_t row = 0; row < points.rows; ++row) {
    if (classes(row) == water) rows.push_back(row);
  }
  if (rows.empty()) return rows;
  Raster<uint8_t> land(box_of(points), 1, 0);
  for (int32_t row = 0; row < points.rows; ++row) {
    if (classes(row) == ground) land.under(points.row(row)) = 1;
  }
  std::erase_if(rows, [&](int32_t row) {
    bool offshore = true;
    land.around(land.index_along(0, points(row, 0)), land.index_along(1, points(row, 1)), 1,
                [&](uint8_t dry) { offshore &= dry == 0; });
    return offshore;
  });
  return rows;
}

}  // namespace kpconv::airborne
