// What training adds to the labelled points.

#include <algorithm>
#include <map>

#include "core/views.hpp"
#include "label/las_codes.hpp"
#include "support/catch.hpp"
#include "train/scenes/scene.hpp"

namespace kpconv::test {

TEST_CASE("generated scenes: are finite, stay in their disc, and show every class") {
  std::map<int32_t, int> scenes_with;
  for (int seed = 0; seed < 100; ++seed) {
    Random random(seed);
    const scenes::ScannedPoints scene = scenes::generate_scene(20, 3, random);
    REQUIRE(!scene.codes.empty());
    REQUIRE(scene.points.size() == 3 * scene.codes.size());
    const auto finite = [](float value) { return std::isfinite(value); };
    REQUIRE(std::ranges::all_of(scene.points, finite));
    REQUIRE(std::ranges::all_of(scene.features, finite));
    for (size_t row = 0; row < scene.codes.size(); ++row)
      REQUIRE(std::hypot(scene.points[3 * row], scene.points[3 * row + 1]) < 20.001);
    for (const int32_t code :
         {other_code, ground_code, high_vegetation_code, building_code, water_code, bridge_code})
      scenes_with[code] += std::ranges::count(scene.codes, code) > 0 ? 1 : 0;

    Random again(seed);
    REQUIRE((scenes::generate_scene(20, 3, again).points == scene.points));
  }
  for (const auto& counted : scenes_with) {
    CAPTURE(counted.first);
    CHECK(counted.second > 0);
  }
}

}  // namespace kpconv::test
