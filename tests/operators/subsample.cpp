#include <cfloat>

#include "operators/devices.hpp"
#include "operators/oracle.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

void check_with_oracle(const Floats& points, double cell, const Lengths& lengths = {}) {
  CAPTURE(cell);
  const Floats features = random_floats(points.rows(), 13, 1, 1);
  const Ints labels = random_floats(points.rows(), 1, 3, 2).cast<int32_t>();
  const oracle::Cells expected = oracle::grid_subsample(points, cell, lengths, features, labels);
  Context cpu("cpu");
  const Subsampled<float> on_cpu = grid_subsample(cpu, view(points), cell, {lengths});
  on_every_device([&](Context& context) {
    const Subsampled<float> found =
        grid_subsample(context, view(points), cell, {lengths, view(features), view(labels)});
    CHECK(found.lengths == expected.lengths);
    check_equal(as_eigen(found.inverse), expected.inverse);
    check_equal(as_eigen(found.labels), expected.labels);
    check_close(as_eigen(found.points), expected.points);
    check_close(as_eigen(found.features), expected.features);
    // Every device must build the same pyramid.
    check_equal(as_eigen(found.points), Floats(as_eigen(on_cpu.points)));
  });
}

}  // namespace

TEST_CASE("subsample: the commonest label wins and the lowest on a tie") {
  const Floats points = on_x_axis({0, 0, 0, 0, 0, 5, 5, 5, 5});
  const Ints labels = table({{1}, {1}, {1}, {9}, {9}, {7}, {7}, {4}, {4}});
  on_every_device([&](Context& context) {
    check_equal(as_eigen(grid_subsample(context, view(points), 1, {.labels = view(labels)}).labels),
                table({{1}, {4}}));
  });
}

TEST_CASE("subsample: a lone point keeps an infinite feature") {
  const Floats features = Floats::Constant(1, 1, INFINITY);
  on_every_device([&](Context& context) {
    CHECK(grid_subsample(context, view(on_x_axis({0})), 1, {.features = view(features)}).features(0) ==
          INFINITY);
  });
}

TEST_CASE("subsample: cells are floored and never alias") {
  on_every_device([](Context& context) {
    check_equal(as_eigen(grid_subsample(context, view(on_x_axis({0.25F, -0.25F, -1.25F})), 1).points),
                on_x_axis({-1.25F, -0.25F, 0.25F}));
    const Floats corners{{0, 0, 0}, {0, 0, 1024}, {2047, 2047, 0}};
    check_equal(as_eigen(grid_subsample(context, view(corners), 1).points), corners);
    CHECK(grid_subsample(context, view(on_x_axis({-0.0F, 0, 1e30F})), 1).points.rows() == 2);
  });
}

TEST_CASE("subsample: map coordinates in double keep their precision") {
  Doubles points{{7e5, 5000000.05, 0}, {7e5, 5000000.15, 0}, {7e5, 5000000.30, 0}, {7e5, 5000000.55, 0}};
  on_every_device([&](Context& context) {
    const Doubles found = as_eigen(grid_subsample(context, view(points), 0.125).points);
    REQUIRE(found.rows() == 4);
    CHECK((found - points).cwiseAbs().maxCoeff() < 1e-4);
  });
}

TEST_CASE("subsample: map coordinates with far strays and a NaN") {
  const Doubles points{{7e5, 5e6 + 0.001, 0}, {0, 0.015, 0},         {7e5, 5e6 + 0.003, 0},
                       {0, 0.001, 0},         {7e5, 5e6 + 0.011, 0}, {NAN, 0, 0},
                       {0, 0.003, 0},         {1e200, 5e6, 0},       {7e5, 5e6 + 0.025, 0}};
  on_every_device([&](Context& context) {
    const Subsampled<double> found = grid_subsample(context, view(points), 0.01);
    check_equal(as_eigen(found.inverse), table({{2}, {1}, {2}, {0}, {3}, {-1}, {0}, {5}, {4}}));
    CHECK(std::abs(found.points(0, 1) - 0.002) < 1e-12);
    CHECK(std::abs(found.points(2, 1) - 5000000.002) < 1e-8);
  });
}

TEST_CASE("subsample: equals the oracle on a batch with empty clouds and bad points") {
  Floats points = random_floats(700, 3, 1, 3);
  points(5, 0) = NAN;
  points(450, 2) = INFINITY;
  points(699, 1) = NAN;
  check_with_oracle(points, 0.3, {0, 400, 0, 299, 1});
  check_with_oracle(Floats(0, 3), 0.3);
}

TEST_CASE("subsample: far outliers at any magnitude") {
  Floats points = random_floats(200, 3, 1, 4);
  points(9, 2) = NAN;
  for (const float far : {1e4F, -1e9F, 1e30F, FLT_MAX}) {
    points.row(3).setConstant(far);
    points(4, 1) = -far;
    check_with_oracle(points, 0.25);
  }
}

TEST_CASE("subsample: outliers that share cells and clouds that are all outliers", "[large]") {
  Floats points = random_floats(3000, 3, 1, 6);
  points.topRows(20) = (random_floats(20, 3, 2, 7).array().round() * 1e7F).matrix();
  points.middleRows(20, 20) = points.topRows(20);
  points(50, 0) = NAN;
  check_with_oracle(points, 0.25);
  points.middleRows(100, 1500) *= 1e30F;
  points(200, 1) = -FLT_MAX;
  check_with_oracle(points, 0.25);
}

TEST_CASE("subsample: equals the oracle on large clouds", "[large]") {
  Floats points = random_floats(40000, 3, 10, 5);
  for (const double cell : {1e-5, 0.1, 1.0, 100.0}) check_with_oracle(points, cell);
  check_with_oracle(points, 4, Lengths(2000, 20));
}

TEST_CASE("subsample: a crowded cell's mean stays inside it", "[large]") {
  const Floats points = Floats::Constant(50000, 3, 1000.1F);
  on_every_device([&](Context& context) {
    check_equal(as_eigen(grid_subsample(context, view(points), 0.01).points), Floats(points.topRows(1)));
  });
}

TEST_CASE("subsample: the worked example") {
  const Example example(golden_file("ops/grid_subsample.safetensors"));
  on_every_device([&](Context& context) {
    const Subsampled<float> found = grid_subsample(
        context, view(example.floats("points")), std::stod(example.option("cell")),
        {example.lengths("lengths"), view(example.floats("features")), view(example.ints("labels"))});
    CHECK(found.lengths == example.lengths("out_lengths"));
    check_close(as_eigen(found.points), example.floats("out_points"));
    check_close(as_eigen(found.features), example.floats("out_features"));
    check_equal(as_eigen(found.labels), example.ints("out_labels"));
  });
}

}  // namespace kpconv::test
