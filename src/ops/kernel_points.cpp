/// Kernel points for new layers. Only the operations that IEEE 754 rounds exactly are used, so every machine
/// finds the same bits.

#include <kpconv/convolutions.hpp>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/interruption.hpp"
#include "core/random.hpp"
#include "ops/arguments.hpp"

namespace kpconv {
namespace {

constexpr int64_t max_points = 65536;
constexpr double mean_distance = 0.66;

/// The search tries several starts and takes many steps, as far as this many pairs of points allow.
constexpr int64_t pair_budget = 400'000;
constexpr int64_t max_starts = 8;
constexpr int64_t usual_steps = 300;
constexpr int64_t min_steps = 30;

using Point = std::array<double, 3>;
using Points = std::vector<Point>;

double length(const Point& p) { return std::sqrt(p[0] * p[0] + p[1] * p[1] + p[2] * p[2]); }
Point scaled(const Point& p, double factor) { return {p[0] * factor, p[1] * factor, p[2] * factor}; }

double signed_uniform(Random& random) { return 2 * random.uniform() - 1; }

/// Nearly normal, with a variance of 1.
double normal(Random& random) {
  double sum = 0;
  for (int i = 0; i < 12; ++i) sum += signed_uniform(random);
  return sum / 2;
}

Point in_ball(Random& random, bool flat = false) {
  for (;;) {
    const Point point{signed_uniform(random), signed_uniform(random), flat ? 0 : signed_uniform(random)};
    if (length(point) < 1 && length(point) > 0.01) return point;
  }
}

/// Where the points may be.
struct Rules {
  int64_t count;
  FixedPoints fixed;
  std::vector<double> radii;  ///< Each point's shell. Without shells, the centre attracts the points.

  void enforce(Points& points) const {
    if (fixed != FixedPoints::none) points[0] = {};
    if (fixed == FixedPoints::verticals) {
      points[1] = {0, 0, std::abs(points[1][2])};
      points[2] = {0, 0, -std::abs(points[2][2])};
    }
    for (size_t i = 1; i < radii.size(); ++i) points[i] = scaled(points[i], radii[i] / length(points[i]));
  }
};

struct Layout {
  Points points;
  Points forces;
  double energy = 0;
};

/// The energy is `Σ 1 / distance` over the pairs and, without shells, `count / 3 * Σ |p|²`.
Layout measure(Points points, const Rules& rules) {
  rules.enforce(points);
  Points forces(points.size());
  double energy = 0;
  for (size_t i = 0; i < points.size(); ++i) {
    if (i % 256 == 255) check_interruption();
    for (size_t j = 0; j < i; ++j) {
      const Point away{points[i][0] - points[j][0], points[i][1] - points[j][1], points[i][2] - points[j][2]};
      const double inverse = 1 / (length(away) + 1e-12);
      energy += inverse;
      for (int axis = 0; axis < 3; ++axis) {
        const double push = away[axis] * inverse * inverse * inverse;
        forces[i][axis] += push;
        forces[j][axis] -= push;
      }
    }
  }
  const double stiffness = static_cast<double>(rules.count) / 3;
  for (size_t i = 0; i < points.size(); ++i) {
    const Point& p = points[i];
    const double squared = length(p) * length(p);
    const double outward = forces[i][0] * p[0] + forces[i][1] * p[1] + forces[i][2] * p[2];
    // A shell takes up the outward part of a force.
    const double pull = rules.radii.empty() ? 2 * stiffness : outward / (squared + 1e-12);
    if (rules.radii.empty()) energy += stiffness * squared;
    for (int axis = 0; axis < 3; ++axis) forces[i][axis] -= pull * p[axis];
  }
  return {std::move(points), std::move(forces), energy};
}

/// Follows the forces, with a stride that grows while the energy falls.
Layout relax(Layout layout, const Rules& rules, int64_t steps) {
  constexpr double longest_move = 0.05;
  double stride = 0.01;
  for (int64_t step = 0; step < steps; ++step) {
    Points moved = layout.points;
    for (size_t i = 0; i < moved.size(); ++i) {
      const double factor = std::min(stride, longest_move / (length(layout.forces[i]) + 1e-12));
      for (int axis = 0; axis < 3; ++axis) moved[i][axis] += factor * layout.forces[i][axis];
    }
    Layout next = measure(std::move(moved), rules);
    const bool better = next.energy < layout.energy;
    stride *= better ? 1.25 : 0.5;
    if (better) layout = std::move(next);
  }
  return layout;
}

Points spread(const Rules& rules) {
  const int64_t pairs = rules.count * rules.count / 2 + 1;
  const int64_t starts = std::clamp<int64_t>(pair_budget / (pairs * usual_steps), 1, max_starts);
  const int64_t steps = std::clamp(100 * pair_budget / pairs, min_steps, usual_steps);
  Random random(0);
  Layout best;
  for (int64_t start = 0; start < starts; ++start) {
    Points points(rules.count);
    for (Point& point : points) point = in_ball(random);
    Layout layout = relax(measure(std::move(points), rules), rules, steps);
    if (start == 0 || layout.energy < best.energy) best = std::move(layout);
  }
  return std::move(best.points);
}

void check_request(int64_t count, double radius, const KernelPointOptions& options) {
  require(count >= 1 && count <= max_points, "a kernel must have from 1 to {} points, but {} were asked for",
          max_points, count);
  checked_length(radius, "radius");
  require(options.noise >= 0 && options.noise <= 1, "the noise must be from 0 to 1, but is {}",
          options.noise);
  require(options.fixed >= FixedPoints::center && options.fixed <= FixedPoints::verticals,
          "unknown choice of fixed points");
  require(options.fixed != FixedPoints::verticals || count >= 3,
          "fixed verticals need 3 kernel points, but there are {}", count);
}

/// Adds the noise, turns, and scales from a radius of 1.
Array<float> finish(const Points& points, double radius, const KernelPointOptions& options) {
  Random random(options.seed);
  const Point direction = in_ball(random, true);
  const Point turn = options.turn ? scaled(direction, 1 / length(direction)) : Point{1, 0, 0};
  Array<float> out(std::ssize(points), 3);
  for (int64_t k = 0; k < out.rows(); ++k) {
    Point p = points[k];
    for (double& value : p) value += options.noise * normal(random);
    out(k, 0) = static_cast<float>(radius * (turn[0] * p[0] - turn[1] * p[1]));
    out(k, 1) = static_cast<float>(radius * (turn[1] * p[0] + turn[0] * p[1]));
    out(k, 2) = static_cast<float>(radius * p[2]);
  }
  return out;
}

}  // namespace

Array<float> make_kernel_points(int64_t count, double radius, const KernelPointOptions& options) {
  check_request(count, radius, options);
  if (count == 1) return finish(Points(1), radius, options);
  Points points = spread({count, options.fixed});
  double sum = 0;
  for (const Point& point : points) sum += length(point);
  const auto off_center = static_cast<double>(options.fixed == FixedPoints::none ? count : count - 1);
  for (Point& point : points) point = scaled(point, mean_distance * off_center / sum);
  return finish(points, radius, options);
}

Array<float> make_shell_kernel_points(const std::vector<int64_t>& shell_sizes, double radius,
                                      const KernelPointOptions& options) {
  require(!shell_sizes.empty() && shell_sizes[0] == 1, "the first shell must be the centre, with 1 point");
  Rules rules{0, options.fixed == FixedPoints::none ? FixedPoints::center : options.fixed};
  for (const int64_t size : shell_sizes) {
    require(size >= 1 && size <= max_points, "a shell must have from 1 to {} points, but one has {}",
            max_points, size);
    rules.count += size;
  }
  check_request(rules.count, radius, options);
  for (size_t shell = 0; shell < shell_sizes.size(); ++shell) {
    rules.radii.insert(rules.radii.end(), shell_sizes[shell],
                       static_cast<double>(2 * shell) / static_cast<double>(2 * shell_sizes.size() - 1));
  }
  return finish(spread(rules), radius, options);
}

}  // namespace kpconv
