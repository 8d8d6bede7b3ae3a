// What training adds to the labelled points.

#include <algorithm>
#include <map>

#include "core/views.hpp"
#include "label/las_codes.hpp"
#include "support/catch.hpp"
#include "train/scenes/scene.hpp"
#include "train/set_loss.hpp"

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

TEST_CASE("set loss: is minus the logarithm of the set's probability") {
  const std::vector<std::vector<int32_t>> sets{{0, 2}};
  const std::vector<float> weights{2, 1, 3};
  // The probabilities are 1/8, 4/8 and 3/8.
  std::vector<float> logits{0, std::log(4.0F), std::log(3.0F), 7, 8, 9};
  const double loss = set_cross_entropy(view_of(logits, 3), std::array{0, -1}, sets, weights);
  CHECK(std::abs(loss - 2 * std::log(2)) < 1e-6);
  const std::array gradient{2 * (0.125 - 0.25), 2 * 0.5, 2 * (0.375 - 0.75), 0.0, 0.0, 0.0};
  for (size_t index = 0; index < logits.size(); ++index)
    CHECK(std::abs(logits[index] - gradient[index]) < 1e-6);

  std::vector<float> far_off{-200, 200, -200};
  const double large = set_cross_entropy(view_of(far_off, 3), std::array{0}, sets, weights);
  CHECK(std::abs(large - 2 * (400 - std::log(2))) < 1e-3);
}

}  // namespace kpconv::test
