#include "train/data/buildings.hpp"

#include <algorithm>

#include "operators/matrices.hpp"
#include "support/catch.hpp"

namespace kpconv::test {

TEST_CASE("halls: stand on the ground, with an edge in the sample") {
  int with_both = 0;
  for (int seed = 0; seed < 50; ++seed) {
    Floats points = random_floats(4000, 3, 30, seed);
    points.col(2).setConstant(100);
    std::vector<int32_t> labels(points.rows(), -1);
    Random random(seed);
    raise_hall(output(points), labels, 0, 1, 30, random);
    REQUIRE(points.col(2).maxCoeff() == 100);

    std::ranges::fill(labels, 0);
    raise_hall(output(points), labels, 0, 1, 30, random);
    int64_t raised = 0;
    for (int64_t row = 0; row < points.rows(); ++row) {
      // Levelled ground slopes by up to 5%.
      if (labels[row] == 0) REQUIRE(std::abs(points(row, 2) - 100) < 1.7);
      if (labels[row] == 1 && points(row, 2) > 101) ++raised;
    }
    const int64_t building = std::ranges::count(labels, 1);
    CHECK(raised >= 0.8 * building);
    with_both += building > 100 && building < 3900 ? 1 : 0;
  }
  CHECK(with_both == 50);
}

TEST_CASE("houses: are low, and often leave the crowns above them") {
  int under_trees = 0;
  for (int seed = 0; seed < 50; ++seed) {
    Floats points = random_floats(8000, 3, 12, seed);
    std::vector<int32_t> labels(points.rows());
    for (int64_t row = 0; row < points.rows(); ++row) {
      labels[row] = row % 2 == 0 ? 0 : 2;
      points(row, 2) = row % 2 == 0 ? 100 : 120;
    }
    Random random(seed);
    raise_house(output(points), labels, 0, 1, 12, random);
    for (int64_t row = 0; row < points.rows(); ++row)
      REQUIRE((labels[row] == 1) == (points(row, 2) > 101.7 && points(row, 2) < 110));
    CHECK(std::ranges::count(labels, 1) > 20);
    under_trees += std::ranges::count(labels, 2) == 4000 ? 1 : 0;
  }
  CHECK(under_trees > 25);
  CHECK(under_trees < 50);
}

TEST_CASE("terraces: are low ground, and leave buildings alone") {
  for (int seed = 0; seed < 50; ++seed) {
    Floats points = random_floats(4000, 3, 12, seed);
    points.col(2).setConstant(100);
    std::vector<int32_t> labels(points.rows());
    for (size_t row = 0; row < labels.size(); row += 2) labels[row] = 1;
    Random random(seed);
    raise_terrace(output(points), labels, 0, 1, 12, random);
    REQUIRE((points.col(2).array() == 100).all());

    std::ranges::fill(labels, 0);
    raise_terrace(output(points), labels, 0, 1, 12, random);
    CHECK((points.col(2).array() != 100).count() > 20);
    CHECK((points.col(2).array() - 100).abs().maxCoeff() <= 1.5);
    CHECK(std::ranges::count(labels, 0) == 4000);
  }
}

TEST_CASE("pools: take some points, but never the last") {
  for (int seed = 0; seed < 50; ++seed) {
    Random random(seed);
    const std::vector<int64_t> rows = rows_round_a_pool(view(random_floats(4000, 3, 12, seed)), 12, random);
    CHECK(rows.size() < 3990);
    CHECK(rows.size() > 2800);
    CHECK(std::ranges::is_sorted(rows));
    CHECK(rows_round_a_pool(view(Floats(Floats::Zero(5, 3))), 0.1, random).size() == 1);
  }
}

}  // namespace kpconv::test
