#include "train/data/buildings.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace kpconv {
namespace {

using Plan = std::array<double, 2>;

double between(Random& random, double low, double high) { return low + (high - low) * random.uniform(); }

struct Rectangle {
  /// `centre` is along and across its own axes, which are turned by `angle`.
  Rectangle(double angle, Plan half_sides, Plan middle)
      : cosine(std::cos(angle)), sine(std::sin(angle)), half(half_sides), centre(middle) {}

  Plan local(const float* point) const {
    return {cosine * point[0] + sine * point[1] - centre[0], cosine * point[1] - sine * point[0] - centre[1]};
  }

  bool holds(const Plan& place) const { return std::abs(place[0]) < half[0] && std::abs(place[1]) < half[1]; }

  /// The highest point in it that has the label, or minus infinity.
  double floor(View<const float> points, std::span<const int32_t> labels, int32_t label) const {
    double highest = -HUGE_VAL;
    for (int64_t row = 0; row < points.rows; ++row) {
      if (labels[row] == label && holds(local(points.row(row))))
        highest = std::max<double>(highest, points(row, 2));
    }
    return highest;
  }

  double cosine;
  double sine;
  Plan half;
  Plan centre;
};

/// Turned at random, and anywhere in the sample.
Rectangle plot(Plan min_half, Plan max_half, double radius, Random& random) {
  const double angle = between(random, 0, 2 * std::numbers::pi);
  return {angle, Plan{between(random, min_half[0], max_half[0]), between(random, min_half[1], max_half[1])},
          Plan{radius * between(random, -0.7, 0.7), radius * between(random, -0.7, 0.7)}};
}

}  // namespace

// Lengths are in metres.
void raise_house(View<float> points, std::span<int32_t> labels, int32_t ground, int32_t building,
                 double radius, Random& random) {
  const Rectangle plan = plot({2, 1.5}, {11, 6}, radius, random);
  const double floor = plan.floor(points, labels, ground);
  if (std::isinf(floor)) return;
  const double eaves = floor + between(random, 1.8, 4.5);
  const double pitch = std::max(0.0, between(random, -0.2, 0.9));
  const bool hipped = random.below(2) == 0;
  const bool under_trees = random.below(4) != 0;
  const double overhang = between(random, 0, 1);
  const double noise = between(random, 0.01, 0.1);
  for (int64_t row = 0; row < points.rows; ++row) {
    const Plan place = plan.local(points.row(row));
    if (!plan.holds(place)) continue;
    const double from_side = plan.half[1] - std::abs(place[1]);
    const double from_edge = std::min(from_side, plan.half[0] - std::abs(place[0]));
    const double roof = eaves + pitch * (hipped ? from_edge : from_side);
    // Crowns stay above the roof, and a scanner sees some of what is under the eaves.
    if (points(row, 2) > roof ? under_trees : from_edge < overhang && random.below(4) == 0) continue;
    points(row, 2) = static_cast<float>(roof + noise * between(random, -0.7, 0.7));
    labels[row] = building;
  }
}

void raise_terrace(View<float> points, std::span<int32_t> labels, int32_t ground, int32_t building,
                   double radius, Random& random) {
  const Rectangle plan = plot({2, 1.5}, {11, 8}, radius, random);
  const double floor = plan.floor(points, labels, ground);
  if (std::isinf(floor) || !std::isinf(plan.floor(points, labels, building))) return;
  const bool levelled = random.below(2) == 0;
  const double step = levelled ? between(random, 0, 1) : between(random, -1.5, 1.5);
  const double noise = between(random, 0.01, 0.06);
  for (int64_t row = 0; row < points.rows; ++row) {
    if (!plan.holds(plan.local(points.row(row)))) continue;
    if (!levelled) {
      points(row, 2) += static_cast<float>(step);
    } else if (points(row, 2) <= floor + step) {
      points(row, 2) = static_cast<float>(floor + step + noise * between(random, -0.7, 0.7));
      labels[row] = ground;
    }
  }
}

std::vector<int64_t> rows_round_a_pool(View<const float> points, double radius, Random& random) {
  const Rectangle plan = plot({1.5, 1}, {8, 4}, radius, random);
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < points.rows; ++row) {
    if (row == 0 || !plan.holds(plan.local(points.row(row)))) rows.push_back(row);
  }
  return rows;
}

void raise_hall(View<float> points, std::span<int32_t> labels, int32_t ground, int32_t building,
                double radius, Random& random) {
  const auto at_times = [&](double maximum) {
    return random.below(2) == 0 ? 0 : between(random, 0, maximum);
  };
  const double angle = between(random, 0, 2 * std::numbers::pi);
  const double half_length = radius * std::exp(between(random, -1.2, 0.7));
  const double half_width = radius * std::exp(between(random, -1.2, 0.7));
  const Plan centre{half_length + radius * between(random, -0.75, 0.25), half_width * between(random, -1, 1)};
  const Rectangle plan(angle, {half_length, half_width}, centre);
  const double floor = plan.floor(points, labels, ground);
  if (std::isinf(floor)) return;

  const double height = between(random, 2.5, 13);
  const double pitch = at_times(0.25);
  const double half_bay = std::min(half_width, between(random, 4, 30));
  const double noise = between(random, 0.01, 0.1);
  // Ground as bare as the roof leaves only the step between them to learn from.
  const bool paved = random.below(2) == 0;
  const double slope = paved ? at_times(0.05) : 0;
  // A scanner sees only the walls that face it. Their points are taken from a strip along each.
  const std::array strips{at_times(1), at_times(1), at_times(1), at_times(1)};
  for (int64_t row = 0; row < points.rows; ++row) {
    float* const point = points.row(row);
    auto [along, across] = plan.local(point);
    const double roughness = noise * (random.uniform() - random.uniform());
    if (!plan.holds({along, across})) {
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
      above *= between(random, 0.1, 1);
    }
    along += centre[0];
    across += centre[1];
    point[0] = static_cast<float>(plan.cosine * along - plan.sine * across);
    point[1] = static_cast<float>(plan.sine * along + plan.cosine * across);
    point[2] = static_cast<float>(floor + slope * point[0] + above + roughness);
    labels[row] = building;
  }
}

}  // namespace kpconv
