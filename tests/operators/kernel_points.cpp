#include <kpconv/convolutions.hpp>

#include "operators/matrices.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

Floats exact_points(int64_t count, FixedPoints fixed = FixedPoints::center) {
  return as_eigen(make_kernel_points(count, 2, {.noise = 0, .turn = false, .fixed = fixed})) / 2;
}

float closest_pair(const Floats& points) {
  float minimum = INFINITY;
  for (int64_t i = 0; i < points.rows(); ++i) {
    for (int64_t j = 0; j < i; ++j) minimum = std::min(minimum, (points.row(i) - points.row(j)).norm());
  }
  return minimum;
}

float mean_distance(const Floats& points, int64_t first) {
  return points.bottomRows(points.rows() - first).rowwise().norm().mean();
}

}  // namespace

TEST_CASE("kernel points: fifteen have the usual layout") {
  const Floats points = exact_points(15);
  CHECK(points.row(0).isZero(0));
  CHECK(std::abs(mean_distance(points, 1) - 0.66) < 1e-6);
  CHECK(std::abs(closest_pair(points) - 0.59) < 0.01);
}

TEST_CASE("kernel points: any number spread evenly", "[large]") {
  check_equal(exact_points(1), on_x_axis({0}));
  for (const int64_t count : {2, 3, 4, 9, 27, 43, 100}) {
    for (const FixedPoints fixed : {FixedPoints::center, FixedPoints::none, FixedPoints::verticals}) {
      if (count == 2 && fixed == FixedPoints::verticals) continue;
      CAPTURE(count, fixed);
      const Floats points = exact_points(count, fixed);
      CHECK(std::abs(mean_distance(points, fixed == FixedPoints::none ? 0 : 1) - 0.66) < 1e-6);
      // Random points would have a closest pair that falls with the square of this.
      CHECK(closest_pair(points) > 0.8 / std::cbrt(count));
      if (fixed != FixedPoints::verticals) continue;
      CHECK(points.topLeftCorner(3, 2).isZero(0));
      CHECK((points(0, 2) == 0 && points(1, 2) > 0 && points(2, 2) < 0));
    }
  }
}

TEST_CASE("kernel points: the seed decides the turn and the noise") {
  const auto seeded = [](uint64_t seed, double noise, bool turn) {
    return Floats(as_eigen(make_kernel_points(15, 1, {seed, noise, turn})));
  };
  const Floats exact = exact_points(15);
  check_equal(seeded(7, 0.01, true), seeded(7, 0.01, true));
  const Floats turned = seeded(7, 0, true);
  CHECK_FALSE(turned.isApprox(seeded(8, 0, true), 0.01F));
  check_equal(turned.col(2), Floats(exact.col(2)));
  check_close(turned * turned.transpose(), Floats(exact * exact.transpose()));
  const float deviation = (seeded(7, 0.01, false) - exact).norm() / std::sqrt(45.0F);
  CHECK((deviation > 0.007 && deviation < 0.013));
}

TEST_CASE("kernel points: shells") {
  const Floats points = as_eigen(make_shell_kernel_points({1, 14, 28}, 5, {.noise = 0}));
  Floats radii = Floats::Constant(43, 1, 4);
  radii.topRows(15).setConstant(2);
  radii(0) = 0;
  check_close(points.rowwise().norm(), radii);
  CHECK(closest_pair(points) > 1.6);
  check_equal(as_eigen(make_shell_kernel_points({1}, 1, {.noise = 0})), on_x_axis({0}));
}

TEST_CASE("kernel points: wrong requests are refused") {
  const auto refused = [](const std::string& part, const auto& call) {
    check_error(ErrorCode::invalid_argument, {part}, call);
  };
  refused("0 were asked", [] { make_kernel_points(0, 1); });
  refused("radius", [] { make_kernel_points(3, -1); });
  refused("noise", [] { make_kernel_points(3, 1, {.noise = NAN}); });
  refused("verticals", [] { make_kernel_points(2, 1, {.fixed = FixedPoints::verticals}); });
  refused("first shell", [] { make_shell_kernel_points({14, 28}, 1); });
  refused("one has 0", [] { make_shell_kernel_points({1, 0}, 1); });
}

}  // namespace kpconv::test
