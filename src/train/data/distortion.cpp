#include "train/data/distortion.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace kpconv {
namespace {

constexpr double turn = 2 * std::numbers::pi;
constexpr int wave_count = 3;

/// Under a half, since cells that held several points stay occupied when some of those go.
constexpr double widening_power = 0.4;
constexpr double max_widening = 3;

/// Like a sine of `turns`, and cheaper. Its steepest slope is 8.
float wave(float turns) {
  const float x = turns - std::floor(turns) - 0.5F;
  return 8 * x * (1 - 2 * std::abs(x));
}

}  // namespace

Distortion::Distortion(const Augmentation& maximum, const ModelInfo& model, Random& random) {
  // Most samples are changed a little, and a few a lot.
  const auto strength = [&] { return std::pow(random.uniform(), 2); };
  const auto factor = [&](double largest) {
    const double size = std::pow(largest, strength());
    return random.below(2) == 0 ? size : 1 / size;
  };

  const double scale = factor(maximum.scale);
  const double along = scale * factor(maximum.stretch);
  const double across = scale * factor(maximum.stretch);
  const double mirror = random.below(2) == 0 ? 1 : -1;
  const double angle = turn * random.uniform();
  plane_ = {
      static_cast<float>(along * std::cos(angle)), static_cast<float>(-across * mirror * std::sin(angle)),
      static_cast<float>(along * std::sin(angle)), static_cast<float>(across * mirror * std::cos(angle))};
  height_ = static_cast<float>(factor(maximum.stretch));
  min_scale_ = std::min(along, across);

  // Terrain adds to the heights and turns nothing, since walls and trees stand upright on a slope.
  const double slope = maximum.tilt * strength();
  const double uphill = turn * random.uniform();
  slope_x_ = static_cast<float>(slope * std::cos(uphill));
  slope_y_ = static_cast<float>(slope * std::sin(uphill));
  const double warp = maximum.warp * strength();
  for (int index = 0; warp > 0 && index < wave_count; ++index) {
    const double length = 2 * model.input_radius * factor(3);
    const double direction = turn * random.uniform();
    waves_.push_back({static_cast<float>(std::cos(direction) / length),
                      static_cast<float>(std::sin(direction) / length), static_cast<float>(random.uniform()),
                      static_cast<float>(warp * length / 8 / std::sqrt(wave_count))});
  }

  noise_ = static_cast<float>(maximum.noise * model.cell * random.uniform());
  has_hall_ = maximum.halls > 0 && random.uniform() < maximum.halls;
  // The middle of a large roof is only learnt from wide samples.
  const double kept = std::pow(maximum.thinning, has_hall_ ? -random.uniform() : -strength());
  widening_ = std::clamp(std::pow(along * across / kept, widening_power), 1.0, max_widening);
  // Scanners differ in how much they see of each class, such as of the ground under trees.
  for (size_t index = 0; index <= model.classes.size(); ++index) {
    kept_.push_back(static_cast<float>(kept * std::pow(std::min(maximum.thinning, 2.0), -strength())));
  }
}

Distortion::Point Distortion::disturbed(Point point, Random& random) const {
  point[2] += slope_x_ * point[0] + slope_y_ * point[1];
  for (const Wave& hill : waves_)
    point[2] += hill.height * wave(hill.x * point[0] + hill.y * point[1] + hill.phase);
  // The difference of two numbers of ten bits is bell-shaped enough, and one draw gives three of them.
  constexpr float deviation = 418;
  uint64_t bits = random.next();
  for (float& coordinate : point) {
    coordinate +=
        noise_ / deviation * (static_cast<float>(bits & 1023) - static_cast<float>(bits >> 10 & 1023));
    bits >>= 20;
  }
  return point;
}

}  // namespace kpconv
