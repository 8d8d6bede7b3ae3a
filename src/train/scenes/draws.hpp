#pragma once

/// The random numbers and fields that scenes are made of.

#include <array>
#include <cmath>
#include <numbers>

#include "core/random.hpp"

namespace kpconv::scenes {

constexpr double full_turn = 2 * std::numbers::pi;

inline bool chance(Random& random, double share) { return random.uniform() < share; }
inline double between(Random& random, double low, double high) {
  return low + (high - low) * random.uniform();
}
inline double either_sign(Random& random) { return chance(random, 0.5) ? 1 : -1; }

/// As often from 1 to 2 as from 10 to 20.
inline double size_between(Random& random, double low, double high) {
  return low * std::pow(high / low, random.uniform());
}

/// Bell-shaped, with a standard deviation of 1.
inline double bell(Random& random) {
  const uint64_t bits = random.next();
  return static_cast<double>((bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48)) /
             37837 -
         3.464;
}

/// Axes that are turned and moved, seen from above.
struct Frame {
  Frame() = default;
  Frame(double east, double north, double angle)
      : x(east), y(north), cosine(std::cos(angle)), sine(std::sin(angle)) {}

  /// Anywhere within `reach` of the origin along each axis.
  static Frame near_origin(double reach, Random& random) {
    const double east = between(random, -reach, reach);
    const double north = between(random, -reach, reach);
    return {east, north, between(random, 0, full_turn)};
  }

  std::array<double, 2> local(double east, double north) const {
    return {cosine * (east - x) + sine * (north - y), cosine * (north - y) - sine * (east - x)};
  }
  std::array<double, 2> world(double along, double across) const {
    return {x + cosine * along - sine * across, y + sine * along + cosine * across};
  }
  Frame moved(double along, double across) const {
    Frame frame = *this;
    const auto [east, north] = world(along, across);
    frame.x = east;
    frame.y = north;
    return frame;
  }
  Frame quarter_turned() const {
    Frame frame = *this;
    frame.cosine = -sine;
    frame.sine = cosine;
    return frame;
  }

  double x = 0;
  double y = 0;
  double cosine = 1;
  double sine = 0;
};

/// A smooth field of hills about `length` apart, which reach about `height` above and below 0.
class Waves {
 public:
  Waves() = default;
  Waves(double length, double height, Random& random) : height_(height / 2) {
    for (auto& [x, y, phase] : waves_) {
      const double turns = 1 / (length * size_between(random, 0.6, 1.7));
      const double angle = between(random, 0, full_turn);
      x = turns * std::cos(angle);
      y = turns * std::sin(angle);
      phase = random.uniform() + 1e5;
    }
  }

  double operator()(double east, double north) const {
    if (height_ == 0) return 0;
    double sum = 0;
    for (const auto& [x, y, phase] : waves_) {
      // Two parabolas are as good as a sine here. The phase keeps the turns positive.
      const double turns = x * east + y * north + phase;
      const double part = turns - static_cast<double>(static_cast<int64_t>(turns)) - 0.5;
      sum += 8 * part * (1 - 2 * std::abs(part));
    }
    return height_ * sum;
  }

 private:
  std::array<std::array<double, 3>, 3> waves_{};
  double height_ = 0;
};

}  // namespace kpconv::scenes
