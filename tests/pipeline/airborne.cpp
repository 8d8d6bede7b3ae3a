// The steps round an airborne network, each without one.

#include <algorithm>
#include <numeric>
#include <set>

#include "core/views.hpp"
#include "label/airborne/features.hpp"
#include "label/airborne/fringes.hpp"
#include "label/airborne/noise.hpp"
#include "label/airborne/spikes.hpp"
#include "label/airborne/strips.hpp"
#include "label/airborne/wires.hpp"
#include "label/terrain/ground_surface.hpp"
#include "operators/matrices.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

using namespace airborne;

/// A square of land round the origin, without the points whose height is NaN.
template <class Height>
Floats land(float side, float density, const Height& height) {
  Floats points = random_floats(std::lround(side * side * density), 3, side / 2, 1);
  std::vector<int> kept;
  for (int row = 0; row < points.rows(); ++row) {
    points(row, 2) = points(row, 2) / side * 0.04F + height(points(row, 0), points(row, 1));
    if (!std::isnan(points(row, 2))) kept.push_back(row);
  }
  return points(kept, Eigen::all);
}

Floats joined(const Floats& points, std::initializer_list<std::array<float, 3>> more) {
  Floats all = points;
  for (const auto& [x, y, z] : more) {
    all.conservativeResize(all.rows() + 1, 3);
    all.bottomRows(1) << x, y, z;
  }
  return all;
}

Relief relief_at(const Floats& points, float x, float y) {
  Raster<float> lowest = empty_lowest(box_of(view(points)));
  lower_to(lowest, view(points));
  return relief_of(lowest).under(std::array{x, y}.data());
}

std::set<int32_t> noise_of(const Floats& points) {
  const std::vector<int32_t> rows = find_noise(view(points), Columns(Threads(2), view(points)));
  return {rows.begin(), rows.end()};
}

bool within(float x, float y, float length, float width) {
  return std::abs(x) < length / 2 && std::abs(y) < width / 2;
}

}  // namespace

TEST_CASE("relief: a roof is a step up, and a hill or the top of a cliff is none") {
  const Floats house = land(120, 2, [](float x, float y) { return within(x, y, 14, 10) ? 6.0F : 0; });
  CHECK(std::abs(relief_at(house, 0, 0).near_step - 5.5) < 0.2);
  CHECK(relief_at(house, 12, 0).near_step < 0.1);

  const Floats hall = land(400, 1, [](float x, float y) { return within(x, y, 200, 150) ? 9.0F : 0; });
  CHECK(relief_at(hall, 0, 0).near_step < 0.1);
  CHECK(std::abs(relief_at(hall, 0, 0).far_step - 8.5) < 0.2);

  const Floats hill = land(300, 2, [](float x, float y) { return 20 * std::exp(-(x * x + y * y) / 2000); });
  CHECK(relief_at(hill, 0, 0).far_step < 0.5);
  const Floats cliff = land(300, 2, [](float x, float) { return x > 0 ? 25.0F : 0; });
  CHECK(relief_at(cliff, 10, 0).far_step < 0.1);
}

TEST_CASE("relief: a patch of noise far down does not raise the land round it") {
  const Floats points = land(200, 2, [](float x, float y) { return within(x, y, 12, 12) ? -25.0F : 0; });
  for (const float x : {10.0F, 30.0F, 90.0F}) {
    CHECK(relief_at(points, x, 0).near_step < 0.1);
    CHECK(relief_at(points, x, 0).far_step < 0.1);
  }
}

TEST_CASE("relief: a lake is a gap, and the survey's outside is none") {
  const Floats lake = land(300, 2, [](float x, float y) { return within(x, y, 100, 200) ? NAN : 0; });
  CHECK(std::abs(relief_at(lake, 51, 0).gaps - 0.45) < 0.05);
  CHECK(relief_at(lake, 140, 0).gaps == 0);
  const Floats corner = land(300, 2, [](float x, float y) { return x + y > 0 ? NAN : 0; });
  CHECK(relief_at(corner, -4, -4).gaps < 0.01);
}

TEST_CASE("noise: lone points and clusters are found, on a slope too") {
  const float slope = GENERATE(0.0F, 0.6F);
  const Floats ground = land(60, GENERATE(1.0F, 20.0F), [&](float x, float) { return slope * x; });
  const Floats points = joined(
      ground, {{0, 10, -5}, {0, -10, -20}, {0.3F, -10, -20.4F}, {0, -10.5F, -19.8F}, {0, 0, 90}, {1, 1, 91}});
  const std::set<int32_t> found = noise_of(points);
  REQUIRE(found.size() == 6);
  CHECK(*found.begin() == ground.rows());
}

TEST_CASE("noise: a point under rough ground is found, and the ground under a canopy is not") {
  const Floats rough =
      land(60, 8, [](float x, float y) { return 20 + 2 * std::sin(0.6F * x) + 2 * std::cos(0.7F * y); });
  CHECK(noise_of(joined(rough, {{0, 0, 0}})).size() == 1);
  CHECK(noise_of(joined(rough, {{0, 0, 0}, {9, 2, 0.3F}, {-5, 8, -0.2F}})).empty());
}

TEST_CASE("fringes: grass is found beside grass, and banks beside ground") {
  constexpr int32_t ground = 0, plant = 1, water = 4;
  const Floats bare = land(20, 40, [](float, float) { return 0.0F; });
  const Floats points =
      joined(bare, {{2.2F, 2.2F, 0.4F}, {2.3F, 2.3F, 0.2F}, {6.3F, 6.3F, 0.2F}, {10.5F, 0, 0}, {14, 0, 0}});
  const auto first = static_cast<int32_t>(bare.rows());
  std::vector<int32_t> classes(first, ground);
  classes.insert(classes.end(), {plant, ground, ground, water, water});
  const auto surface =
      GroundSurface::through({Threads(2), view(points)}, 1, [&](int64_t row) { return row < first; });
  REQUIRE(surface);
  CHECK(find_grass({Threads(2), view(points)}, view_of(classes), ground, {1, 2, 3}, *surface) ==
        std::vector{first + 1});
  CHECK(find_banks({Threads(2), view(points)}, view_of(classes), ground, water) == std::vector{first + 3});
}

TEST_CASE("wires: mist is stray, and a thinly scanned line is not") {
  Floats points = random_floats(230, 3, 30, 1);
  for (int row = 0; row < 30; ++row) points.row(row) << 3.0F * row, 50, 0.002F * row * row;
  const std::vector<int32_t> classes(230, 4);
  const std::vector<int32_t> stray = find_stray_wires(view(points), view_of(classes), 4);
  REQUIRE(stray.size() > 180);
  CHECK(stray.front() >= 30);
}

TEST_CASE("noise: a courtyard, a cliff's foot and a thinly scanned wire are none") {
  CHECK(noise_of(land(80, 8, [](float x, float y) {
          return within(x, y, 40, 40) && !within(x, y, 8, 8) ? 12.0F : 0;
        })).empty());
  CHECK(noise_of(land(80, 8, [](float x, float) { return 25 * std::clamp(x / 2, 0.0F, 1.0F); })).empty());
  Floats points = land(80, 2, [](float, float) { return 0.0F; });
  for (int step = -9; step <= 9; ++step) points = joined(points, {{4.0F * static_cast<float>(step), 0, 20}});
  CHECK(noise_of(points).empty());
}

TEST_CASE("strips: are brought to one height") {
  Floats points = land(60, 16, [](float x, float y) { return 0.2F * x + std::sin(y / 9); });
  std::vector<Signal> signals(points.rows());
  for (int row = 0; row < points.rows(); ++row) signals[row].strip = row % 2 == 0 ? 7 : 9;
  const auto corrections = [&] {
    return strip_corrections(view(points), signals, Columns(Threads(2), view(points)));
  };
  CHECK(corrections().empty());
  for (int row = 1; row < points.rows(); row += 2) points(row, 2) += 0.2F;
  auto found = corrections();
  CHECK(std::abs(found[7] - found[9] - 0.2) < 0.01);
}

TEST_CASE("intensities: only their order counts") {
  const auto ranks_of = [](const std::vector<float>& intensities) {
    IntensityRanks ranks;
    for (const float intensity : intensities) ranks.add(intensity);
    ranks.finish();
    std::vector<float> found;
    std::ranges::transform(intensities, std::back_inserter(found), std::ref(ranks));
    return found;
  };
  CHECK(ranks_of({3, 1, 200, 20}) == std::vector{-0.25F, -0.75F, 0.75F, 0.25F});
  CHECK(ranks_of({-0.1F, -12, 60000, 0}) == ranks_of({3, 1, 200, 20}));
  CHECK(ranks_of({5, 5}) == std::vector{0.0F, 0.0F});
}

TEST_CASE("spikes: a point above the ground is one, and a cliff has none") {
  const Floats points =
      joined(land(60, 4, [](float x, float) { return x > 10 ? 20.0F : 0.3F * x; }), {{-10, 0, 1}});
  const std::vector<int32_t> classes(points.rows(), 0);
  const Spikes spikes = find_spikes({Threads(2), view(points)}, view_of(classes), 0, 1);
  CHECK(spikes.above == std::vector{static_cast<int32_t>(points.rows() - 1)});
  CHECK(spikes.on_roofs.empty());
}

TEST_CASE("spikes: the rim of a roof is no ground, though its cell has some") {
  const Floats points =
      joined(land(60, 4, [](float x, float) { return 0.3F * x; }), {{0.5, 0.5, 2.6}, {1, 1, 2.6}});
  std::vector<int32_t> classes(points.rows(), 0);
  classes.back() = 1;
  CHECK(find_spikes({Threads(2), view(points)}, view_of(classes), 0, 1).on_roofs ==
        std::vector{static_cast<int32_t>(points.rows() - 2)});
}

TEST_CASE("ground surface: a plane goes on under a building") {
  const auto plane = [](float x, float y) { return 0.3F * x - 0.1F * y; };
  const Floats points = land(100, 3, plane);
  const auto is_ground = [&](int64_t row) { return !within(points(row, 0), points(row, 1), 40, 30); };
  const GroundSurface surface = GroundSurface::through({Threads(2), view(points)}, 1, is_ground).value();
  float worst = 0;
  for (const auto& point : points.rowwise())
    worst = std::max(worst, std::abs(surface.height_at(point.x(), point.y()) - plane(point.x(), point.y())));
  CHECK(worst < 0.15);
  CHECK(!GroundSurface::through({Threads(2), view(points)}, 1, [](int64_t) { return false; }));
}

}  // namespace kpconv::test
