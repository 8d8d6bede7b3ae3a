#include "pipeline/train/hall.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace kpconv {

// Lengths are in metres.
void raise_hall(View<float> points, std::span<int32_t> labels, int32_t ground, int32_t building,
                double radius, Random& random) {
  const auto between = [&](double low, double high) { return low + (high - low) * random.uniform(); };
  const auto at_times = [&](double most) { return random.below(2) == 0 ? 0 : between(0, most); };
  const double angle = between(0, 2 * std::numbers::pi);
  const double cosine = std::cos(angle);
  const double sine = std::sin(angle);
  const double half_length = radius * std::exp(between(-1.2, 0.7));
  const double half_width = radius * std::exp(between(-1.2, 0.7));
  const std::array centre{half_length + radius * between(-0.75, 0.25), half_width * between(-1, 1)};
  const auto local = [&](const float* point) {
    return std::array{cosine * point[0] + sine * point[1] - centre[0],
                      cosine * point[1] - sine * point[0] - centre[1]};
  };
  const auto inside = [&](const std::array<double, 2>& place) {
    return std::abs(place[0]) < half_length && std::abs(place[1]) < half_width;
  };

  double floor = -HUGE_VAL;
  for (int64_t row = 0; row < points.rows; ++row) {
    if (labels[row] == ground && inside(local(points.row(row))))
      floor = std::max<double>(floor, points(row, 2));
  }
  if (std::isinf(floor)) return;

  const double height = between(2.5, 13);
  const double pitch = at_times(0.25);
  const double half_bay = std::min(half_width, between(4, 30));
  const double noise = between(0.01, 0.1);
  // Ground as bare as the roof leaves only the step between them to learn from.
  const bool paved = random.below(2) == 0;
  const double slope = paved ? at_times(0.05) : 0;
  // A scanner sees only the walls that face it. Their points are taken from a strip along each.
  const std::array strips{at_times(1), at_times(1), at_times(1), at_times(1)};
  for (int64_t row = 0; row < points.rows; ++row) {
    float* const point = points.row(row);
    auto [along, across] = local(point);
    const double roughness = noise * (random.uniform() - random.uniform());
    if (!inside({along, across})) {
      if (!paved) continue;
      point[2] = static_cast<float>(floor + slope * point[0] + roughness);
      labels[row] = ground;
      continue;
    }
    double above = height + pitch * std::abs(std::remainder(across + half_width, 2 * half_bay));
    const bool at_end = half_length - std::abs(along) < strips[along < 0 ? 0 : 1];
    const bool at_side = half_width - std::abs(across) < strips[across < 0 ? 2 : 3];
    if ((at_end || at_side) && random.below(2) == 0) {
      if (at_end) along = std::copysign(half_length, along);
      if (at_side) across = std::copysign(half_width, across);
      above *= between(0.1, 1);
    }
    along += centre[0];
    across += centre[1];
    point[0] = static_cast<float>(cosine * along - sine * across);
    point[1] = static_cast<float>(sine * along + cosine * across);
    point[2] = static_cast<float>(floor + slope * point[0] + above + roughness);
    labels[row] = building;
  }
}

}  // namespace kpconv
