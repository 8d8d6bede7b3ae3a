#include <unistd.h>

#include <fstream>

#include "endurance/heap.hpp"
#include "operators/devices.hpp"
#include "properties/random_model.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

int64_t resident_bytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * getpagesize();
}

void check_growth(Context& context) {
  constexpr int64_t max_points = 400;
  Dice dice(1);
  const Floats points = dice.floats(max_points, 3, 2);
  const Floats features = dice.floats(max_points, 2);
  // Eight models take turns, and each is replaced by a copy now and then, as in a server.
  const auto model_of = [](uint64_t seed) {
    Dice own(seed);
    return random_model(own, {.segmentation = true});
  };
  std::vector<Model> models;
  for (uint64_t seed = 0; seed < 8; ++seed) models.push_back(model_of(seed));
  const auto run = [&](int passes, int64_t min_points) {
    for (int pass = 0; pass < passes; ++pass) {
      Model& model = models[pass % 8];
      if (pass % 101 == 0) model = model_of(pass % 8);
      const int64_t count = min_points + dice.below(max_points - min_points + 1);
      const int64_t first_cloud = dice.below(count + 1);
      model.forward(context, {points.data(), count, 3},
                    {features.data(), count, std::ssize(model.info().features), 2},
                    {first_cloud, count - first_cloud});
    }
  };
  run(200, max_points);
  run(800, 0);
  const int64_t heap = bytes_in_use();
  const int64_t resident = resident_bytes();
  run(10'000, 0);
  // Under one byte a pass.
  CHECK(bytes_in_use() - heap < 10'000);
  // Scratch memory comes in pages of 2 MiB, and another order of sizes may touch one more.
  CHECK(resident_bytes() - resident < 3 << 20);
}

}  // namespace

TEST_CASE("ten thousand forward passes do not grow the process") {
  // OpenCL on a CPU takes minutes, so other devices run only if they are named.
  setenv("KPCONV_TEST_DEVICES", "cpu", 0);
  on_every_backend(check_growth);
}

}  // namespace kpconv::test
