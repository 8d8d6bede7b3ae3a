#include "point_order.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

namespace kpconv::cli {
namespace {

/// Where most of an axis's values lie. Neither depends on their order, nor on a far outlier.
struct Spread {
  double middle = 0;
  double width = 0;
};

Spread spread_of(View<const double> points, int axis) {
  std::vector<double> values;
  for (std::int64_t row = 0; row < points.rows; ++row) {
    if (std::isfinite(points(row, axis))) values.push_back(points(row, axis));
  }
  if (values.empty()) return {};
  const auto at = [&](std::int64_t index) {
    std::ranges::nth_element(values, values.begin() + index);
    return values[index];
  };
  const std::int64_t last = std::ssize(values) - 1;
  const double low = at((last + 9) / 20);
  return {at(last / 2), at(last - (last + 9) / 20) - low};
}

}  // namespace

std::optional<std::int64_t> first_misplaced_row(View<const double> truth, View<const double> predicted) {
  std::array<Spread, 3> own;
  std::array<Spread, 3> other;
  for (int axis = 0; axis < 3; ++axis) {
    own[axis] = spread_of(truth, axis);
    other[axis] = spread_of(predicted, axis);
  }
  const double extent = std::ranges::max(own, {}, &Spread::width).width;
  // Another projection turns x and y, which changes their spreads, and leaves only the heights to go by.
  const auto is_kept = [&](int axis) {
    return std::abs(own[axis].width - other[axis].width) <= extent / 200 + 1e-3;
  };
  const bool same_plane = is_kept(0) && is_kept(1);
  for (std::int64_t row = 0; row < truth.rows; ++row) {
    for (int axis = same_plane ? 0 : 2; axis < 3; ++axis) {
      const double scale = is_kept(axis) || other[axis].width == 0 ? 1 : own[axis].width / other[axis].width;
      const double wanted = truth(row, axis) - own[axis].middle;
      const double found = (predicted(row, axis) - other[axis].middle) * scale;
      const double rounding = (extent + std::abs(wanted)) / 100 +
                              2 * std::abs(truth(row, axis)) * std::numeric_limits<float>::epsilon();
      if (std::abs(found - wanted) > rounding) return row;
    }
  }
  return std::nullopt;
}

}  // namespace kpconv::cli
