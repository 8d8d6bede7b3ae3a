#include <algorithm>
#include <cfloat>
#include <numeric>

#include "operators/devices.hpp"
#include "operators/oracle.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

void check_search(const Floats& queries, const Floats& supports, double radius, const Ints& expected,
                  const SearchOptions& options = {}) {
  on_every_device([&](Context& context) {
    check_equal(
        as_eigen(radius_search(context, view(queries), view(supports), radius, expected.cols(), options)),
        expected);
  });
}

void check_with_oracle(const Floats& queries, const Floats& supports, double radius, int64_t cap,
                       const SearchOptions& options = {}) {
  CAPTURE(radius, cap);
  check_search(queries, supports, radius, oracle::radius_search(queries, supports, radius, cap, options),
               options);
}

/// For clouds too large for the oracle: every 97th row, and the last.
void check_some_rows(const Floats& points, double radius, int64_t cap) {
  std::vector<int64_t> rows{points.rows() - 1};
  for (int64_t row = 0; row < points.rows(); row += 97) rows.push_back(row);
  const Ints expected = oracle::radius_search(points(rows, Eigen::all), points, radius, cap);
  on_every_device([&](Context& context) {
    const Ints found = as_eigen(radius_search(context, view(points), view(points), radius, cap));
    check_equal(found(rows, Eigen::all), expected);
  });
}

}  // namespace

TEST_CASE("search: the cap keeps the nearest") {
  check_search(on_x_axis({0}), on_x_axis({0.9F, 0.8F, 0.7F, 0.1F, 0.2F}), 1, table({{3, 4}}));
}

TEST_CASE("search: the radius itself is outside") {
  check_search(on_x_axis({0}), on_x_axis({0.5F, 1, 0.99999994F}), 1, table({{0, 2, -1}}));
  check_search(on_x_axis({0}), on_x_axis({1}), 1, table({{-1}}));
}

TEST_CASE("search: ties go to the lower index") {
  const Floats supports{{1, 0, 0}, {-1, 0, 0}, {0, 1, 0}, {0, -1, 0}};
  check_search(on_x_axis({0}), supports, 2, table({{0, 1}}));
  check_search(on_x_axis({0}), supports, 2, table({{0}}));
}

TEST_CASE("search: a far query has an empty row") {
  check_search(on_x_axis({10}), on_x_axis({0}), 1, table({{-1, -1}}));
}

TEST_CASE("search: clouds never see each other and may be empty") {
  check_search(on_x_axis({0, 0}), on_x_axis({0, 5, 0}), 1, table({{0, -1}, {2, -1}}), {{1, 0, 1}, {1, 1, 1}});
  check_search(on_x_axis({0, 0}), on_x_axis({0}), 1, table({{0}, {-1}}), {{1, 1}, {1, 0}});
  check_search(on_x_axis({0}), Floats(0, 3), 1, table({{-1, -1}}));
  check_search(Floats(0, 3), on_x_axis({0}), 1, Ints(0, 4));
}

TEST_CASE("search: a point that is not finite is nobody's neighbour and has none") {
  Floats supports = Floats::Zero(100, 3);
  supports.col(0).setLinSpaced(0, 99);
  supports(0, 0) = NAN;
  check_search(on_x_axis({50.2F}), supports, 1000, table({{50, 51}}));
  supports(7, 1) = INFINITY;
  supports(8, 2) = -INFINITY;
  check_with_oracle(supports, supports, 2.5, 4);
  check_search(on_x_axis({NAN, 0}), on_x_axis({NAN}), 1, table({{-1}, {-1}}));
}

TEST_CASE("search: long rows", "[large]") {
  Floats supports = Floats::Zero(3000, 3);
  for (int i = 0; i < 3000; ++i) supports(i, 0) = static_cast<float>(i);
  for (const int cap : {101, 2049}) {
    Ints expected(1, cap);
    std::iota(expected.data(), expected.data() + cap, 0);
    check_search(on_x_axis({-1}), supports, 5000, expected);
  }
}

TEST_CASE("search: a far outlier needs no dense grid") {
  const Floats points{{0, 0, 0}, {0.01F, 0, 0}, {10000, 10000, 1000}};
  check_search(points, points, 0.05, table({{0, 1}, {1, 0}, {2, -1}}));
  Floats cloud = random_floats(200, 3, 1, 1);
  for (const float far : {1e7F, -1e12F, 1e30F, -FLT_MAX}) {
    cloud.row(3).setConstant(far);
    cloud.row(4).setConstant(far);
    cloud(5, 1) = -far;
    check_with_oracle(cloud, cloud, 0.4, 12);
  }
}

TEST_CASE("search: equals the oracle on a random batch") {
  const Floats supports = random_floats(500, 3, 1, 2);
  const Floats queries = random_floats(150, 3, 1.5F, 3);
  for (const int cap : {1, 5, 17, 40})
    check_with_oracle(queries, supports, 0.6, cap, {{100, 0, 50}, {400, 10, 90}});
  check_with_oracle(supports, supports, 0.3, 9);
}

TEST_CASE("search: equals the oracle at every density and cap", "[large]") {
  const Floats points = random_floats(2500, 3, 1, 4);
  for (const double radius : {1e-6, 0.05, 0.25, 0.7, 10.0}) {
    for (const int cap : {1, 3, 8, 33, 130, 700}) check_with_oracle(points.topRows(300), points, radius, cap);
  }
}

TEST_CASE("search: a lattice is full of ties and of points on cell borders", "[large]") {
  const Floats points = (random_floats(3000, 3, 6, 5).array().round() * 0.1F + 1000).matrix();
  for (const double radius : {0.1, 0.2, 0.3, 0.5}) {
    for (const int cap : {1, 10, 64}) check_with_oracle(points, points, radius, cap);
  }
}

TEST_CASE("search: small clusters spread over billions of cells", "[large]") {
  const Floats centers = random_floats(300, 3, 30000, 6);
  const Floats points = centers.replicate(10, 1) + random_floats(3000, 3, 0.02F, 7);
  check_with_oracle(points, points, 0.02, 6);
}

TEST_CASE("search: hundreds of clouds in a batch", "[large]") {
  const Floats points = random_floats(2800, 3, 1, 8);
  check_with_oracle(points, points, 1, 4, {Lengths(400, 7), Lengths(400, 7)});
}

TEST_CASE("search: 50000 points at the origin among 70000 real ones", "[large]") {
  Floats points = random_floats(120000, 3, 14, 9);
  for (int64_t row = 0; row < points.rows(); ++row) {
    if (row % 12 < 5) points.row(row).setZero();
  }
  check_some_rows(points, 1, 30);
}

TEST_CASE("search: a dense core in a sparse field", "[large]") {
  Floats points = random_floats(20000, 3, 8, 10);
  points.middleRows(5000, 6000) *= 0.1F;
  points.middleRows(11000, 4000) *= 0.001F;
  check_some_rows(points, 1, 20);
  check_some_rows(points, 1, 1);
}

TEST_CASE("search: the worked example") {
  const Example example(golden_file("ops/radius_search.safetensors"));
  const Floats supports = example.floats("supports");
  const Ints padded = example.ints("out_neighbors");
  check_search(example.floats("queries"), supports, std::stod(example.option("radius")),
               (padded.array() == supports.rows()).select(-1, padded),
               {example.lengths("query_lengths"), example.lengths("support_lengths")});
}

}  // namespace kpconv::test
