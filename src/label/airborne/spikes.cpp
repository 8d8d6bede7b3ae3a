#include "label/airborne/spikes.hpp"

#include "label/airborne/relief.hpp"

namespace kpconv::airborne {
namespace {

// In metres.
constexpr float storey = 2;
constexpr float min_spike = 0.6F;

/// How high a cell's ground may reach: a little above the cells round it, and more where those differ.
Raster<float> ceilings_of(const Raster<float>& lowest) {
  Raster<float> ceilings = lowest.like(no_height);
  lowest.for_each([&](int column, int row) {
    const float& own = lowest(column, row);
    if (own == no_height) return;
    float low = no_height;
    float high = -no_height;
    int count = 0;
    lowest.around(column, row, 2, [&](const float& other) {
      if (&other == &own || other == no_height) return;
      low = std::min(low, other);
      high = std::max(high, other);
      ++count;
    });
    if (count >= 4) ceilings(column, row) = high + min_spike + (count < 12 ? 1 : 0.5F) * (high - low);
  });
  return ceilings;
}

}  // namespace

Spikes find_spikes(const PointPasses& points, View<const int32_t> classes, int32_t ground, int32_t building) {
  Raster<float> lowest = empty_lowest(points.box());
  Raster<float> roofs = lowest;
  points.for_each([&](int32_t row, const float* point) {
    if (classes(row) >= 0 && (classes(row) == ground || classes(row) == building))
      keep_first((classes(row) == ground ? lowest : roofs).under(point), point[2]);
  });
  const Raster<float> steps = near_steps_of(lowest);
  Raster<uint8_t> on_roof = lowest.like(uint8_t{0});
  lowest.for_each([&](int column, int row) {
    float& own = lowest(column, row);
    if (own == no_height || steps(column, row) < storey) return;
    roofs.around(column, row, 2,
                 [&](float roof) { on_roof(column, row) |= std::abs(roof - own) < 1 ? 1 : 0; });
    if (on_roof(column, row) != 0) own = no_height;
  });
  const Raster<float> ceilings = ceilings_of(lowest);
  const auto is_on_roof = [&](const float* point) {
    // At a roof's rim, the cell's lowest ground is the true one.
    return on_roof.under(point) != 0 || (point[2] - lowest.under(point) > storey &&
                                         std::abs(roofs.under(point) - point[2]) < min_spike / 2);
  };
  const auto stands_out = [&](int32_t row, const float* point) {
    return classes(row) == ground && (is_on_roof(point) || point[2] > ceilings.under(point));
  };
  Spikes spikes;
  for (const int32_t row : points.rows_where(stands_out))
    (is_on_roof(points[row]) ? spikes.on_roofs : spikes.above).push_back(row);
  return spikes;
}

}  // namespace kpconv::airborne
