#include "train/data/outliers.hpp"

#include <algorithm>

#include "train/scenes/draws.hpp"

namespace kpconv {
namespace {

using namespace scenes;

/// The row of the lowest or the highest point within `reach` of the point `near`, seen from above.
int64_t extreme_near(const RawSamples& sample, int64_t rows, int64_t near, double reach, double upwards) {
  const auto at = [&](int64_t row, int axis) { return double{sample.points[3 * row + axis]}; };
  int64_t extreme = near;
  for (int64_t row = 0; row < rows; ++row) {
    const double dx = at(row, 0) - at(near, 0);
    const double dy = at(row, 1) - at(near, 1);
    if (dx * dx + dy * dy < reach * reach && upwards * (at(row, 2) - at(extreme, 2)) > 0) extreme = row;
  }
  return extreme;
}

}  // namespace

// Lengths are in cells.
void add_outliers(RawSamples& sample, double cell, int32_t noise, int32_t floor, Random& random) {
  const int64_t rows = std::ssize(sample.labels);
  const size_t width = sample.features.size() / rows;
  for (auto clusters = static_cast<int>(size_between(random, 1, 25)); clusters > 0; --clusters) {
    const double upwards = chance(random, 0.25) ? 1 : -1;
    const int64_t near = random.below(rows);
    const int64_t anchor = extreme_near(sample, rows, near, cell * (upwards > 0 ? 40 : 6), upwards);
    if (upwards < 0 && floor >= 0 && sample.labels[anchor] != floor) continue;
    const double offset = upwards > 0 ? size_between(random, 30, 300) : -size_between(random, 3, 100);
    const bool patch = std::abs(offset) > 20 && chance(random, 0.03);
    const auto count = static_cast<int>(patch                  ? size_between(random, 20, 200)
                                        : chance(random, 0.75) ? 1
                                                               : between(random, 2, 10));
    const double spread = count == 1 ? 1 : patch ? between(random, 4, 15) : between(random, 0.5, 3);
    const double thickness = std::abs(offset) * between(random, 0, 0.12);
    for (int index = 0; index < count; ++index) {
      const std::array shift{spread * bell(random), spread * bell(random), offset + thickness * bell(random)};
      for (int axis = 0; axis < 3; ++axis)
        sample.points.push_back(sample.points[3 * anchor + axis] + static_cast<float>(cell * shift[axis]));
      for (size_t column = 0; column < width; ++column)
        sample.features.push_back(sample.features[anchor * width + column]);
      sample.labels.push_back(noise);
    }
  }
}

}  // namespace kpconv
