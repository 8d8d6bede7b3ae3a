/// Handing points to the squares of a grid.

#include "label/tiles/squares.hpp"

#include <map>

#include "core/context_state.hpp"
#include "operators/matrices.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

std::vector<Tile> tiles_of(const Doubles& points, double size, double margin,
                           const Box& places = all_places) {
  Context context("cpu");
  const Scan scan(view(points), View<const double>(), {});
  return distribute(state_of(context).threads, scan, nullptr, size, margin, places);
}

}  // namespace

TEST_CASE("squares: each gets the points that are in it or near it, in order") {
  const double margin = GENERATE(0.0, 1.0, 11.0);
  const Box places = GENERATE(true, false) ? all_places : Box{{-2, 0}, {-1, 1}};
  // On a lattice, so that many lie on a border.
  Doubles points = random_floats(40'000, 3, 30, 1).cast<double>().array().round();
  points(5, 0) = NAN;
  points(6, 2) = INFINITY;
  std::map<Place, Tile> expected;
  for (int32_t row = 0; row < points.rows(); ++row) {
    if (!points.row(row).allFinite()) continue;
    const double x = points(row, 0);
    const double y = points(row, 1);
    const Place low = place_of(x - margin, y - margin, 8);
    const Place high = place_of(x + margin, y + margin, 8);
    for (Place place = low; place[0] <= high[0]; ++place[0]) {
      for (place[1] = low[1]; place[1] <= high[1]; ++place[1]) {
        if (!places.holds(place[0], place[1])) continue;
        expected[place].rows.push_back(row);
        expected[place].owned += place == place_of(x, y, 8) ? 1 : 0;
      }
    }
  }
  const std::vector<Tile> tiles = tiles_of(points, 8, margin, places);
  REQUIRE(tiles.size() == expected.size());
  for (const Tile& tile : tiles) {
    CHECK((tile.rows == expected[tile.square.place].rows));
    CHECK(tile.owned == expected[tile.square.place].owned);
  }
}

TEST_CASE("squares: however far out a point lies, one square owns it, and one of its quarters") {
  Doubles points = Doubles::Zero(2000, 3);
  for (int row = 0; row < points.rows(); ++row)
    points(row, row % 2) = std::ldexp(row % 4 < 2 ? 1.1 : -1.3, row / 2);
  const auto owned = [](const std::vector<Tile>& tiles) {
    int64_t sum = 0;
    for (const Tile& tile : tiles) sum += tile.owned;
    return sum;
  };
  const std::vector<Tile> tiles = tiles_of(points, 10, 1);
  CHECK(owned(tiles) == points.rows());
  for (size_t index = 0; index < tiles.size(); index += 7)
    CHECK(owned(tiles_of(points, 5, 1, tiles[index].square.quarters())) == tiles[index].owned);
  CHECK(tiles_of(points, INFINITY, 1).size() == 1);
}

}  // namespace kpconv::test
