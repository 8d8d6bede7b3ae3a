#include "train/scenes/power_lines.hpp"

#include "label/las_codes.hpp"
#include "train/scenes/draws.hpp"

namespace kpconv::scenes {
namespace {

/// Along the line from its nearest support, across it, and above the ground.
using Spot = std::array<double, 3>;

class Line {
 public:
  Line(double radius, double density, const Clearance& clearance, Random& random)
      : radius_(radius),
        clearance_(clearance),
        random_(random),
        per_metre_(std::sqrt(density) * size_between(random, 0.2, 1.5)) {
    const double kind = random.uniform();
    lattice_ = kind < 0.4;
    if (lattice_) {
      hang(size_between(random, 9, 35), 1 + random.below(3), 2 + random.below(3), between(random, 3, 8));
      for (const double side : {-0.4, 0.4}) wires_.push_back({side * half_width_, top_ + 4});
      top_ += 4;
      if (chance(random, 0.4)) bundle_ = between(random, 0.3, 0.5);
    } else if (kind < 0.7) {
      hang(size_between(random, 7, 22), 1 + random.below(2), 2 + random.below(3),
           size_between(random, 0.7, 5));
    } else {
      hang(between(random, 4, 8), 1 + random.below(2), 1 + random.below(2), between(random, 0.3, 1));
    }
    span_ = lattice_ ? between(random, 150, 400) : between(random, 25, 130);
    sag_ = std::min(span_ * between(random, 0.005, 0.035), 12.0);
    const double from_support =
        chance(random, 0.3) ? between(random, -0.5, 0.5) * radius : span_ * random.uniform();
    frame_ = Frame::near_origin(0.45 * radius, random);
    const auto floor = [&](double along) {
      const auto [x, y] = frame_.world(along, 0);
      return clearance(x, y)[0];
    };
    grade_ = std::clamp((floor(0.6 * radius) - floor(-0.6 * radius)) / (1.2 * radius), -0.4, 0.4);
    base_ = floor(0) - grade_ * from_support;
    frame_ = frame_.moved(-from_support, 0);
    start_ = from_support - 1.5 * radius;
  }

  ScannedPoints scan() {
    for (const auto& [across, height] : wires_) {
      scan_wire(across, height);
      if (bundle_ > 0) scan_wire(across + bundle_, height);
    }
    for (auto index = static_cast<int>(std::ceil(start_ / span_)); index * span_ < start_ + 3 * radius_;
         ++index)
      scan_support(index * span_);
    return std::move(scan_);
  }

 private:
  void hang(double lowest, int64_t tiers, int64_t abreast, double gap) {
    half_width_ = gap * static_cast<double>(abreast - 1) / 2;
    for (int64_t tier = 0; tier < tiers; ++tier) {
      top_ = lowest + gap * static_cast<double>(tier);
      const double narrowing = between(random_, 0.7, 1);
      for (int64_t index = 0; index < abreast; ++index)
        wires_.push_back({narrowing * (gap * static_cast<double>(index) - half_width_), top_});
    }
  }

  void add(const Spot& spot, int32_t code) {
    const double along = spot[0] + noise_ * bell(random_);
    const auto [x, y] = frame_.world(along, spot[1] + noise_ * bell(random_));
    const double z = base_ + grade_ * spot[0] + spot[2] + noise_ * bell(random_);
    if (x * x + y * y < radius_ * radius_ && z > clearance_(x, y)[1] + (code == wire_code ? 1.5 : 0.3))
      scan_.add(x, y, z, code, chance(random_, 0.85) ? 1 : 0, static_cast<float>(between(random_, -1, -0.4)));
  }

  void scan_wire(double across, double height) {
    const double kept = chance(random_, 0.4) ? 1 : size_between(random_, 0.2, 1);
    const double gap = kept / (per_metre_ * between(random_, 0.6, 1.2));
    const Waves fading(size_between(random_, 8, 40), 1, random_);
    const double faint = between(random_, 0.3, 3);
    for (int index = 0; index * gap < 3 * radius_; ++index) {
      const double along = start_ + index * gap;
      if (!chance(random_, kept) || fading(along, 0) > faint) continue;
      const double off_middle = 2 * (along / span_ - std::floor(along / span_)) - 1;
      add({along, across, height + sag_ * off_middle * off_middle}, wire_code);
    }
  }

  void scan_bar(const Spot& from, const Spot& to, double visibility) {
    const double length = std::hypot(to[0] - from[0], to[1] - from[1], to[2] - from[2]);
    for (auto count = static_cast<int>(length * per_metre_ * visibility + random_.uniform()); count > 0;
         --count) {
      const double share = random_.uniform();
      add({std::lerp(from[0], to[0], share), std::lerp(from[1], to[1], share),
           std::lerp(from[2], to[2], share)},
          other_code);
    }
  }

  void scan_support(double along) {
    const double top = top_ + sag_ + 0.5;
    for (const auto& [across, height] : wires_) {
      const double arm = height + sag_ + (lattice_ ? 2 : 0);
      scan_bar({along, 0, arm}, {along, across, arm}, lattice_ ? 4 : 1);
    }
    if (!lattice_) return scan_bar({along, 0, 0}, {along, 0, top}, 0.4);
    const double foot = between(random_, 2, 5);
    const auto corner = [&](int index, double height) {
      const double half = std::lerp(foot, 0.5, height / top);
      return Spot{along + (index % 4 < 2 ? half : -half), (index + 1) % 4 < 2 ? half : -half, height};
    };
    for (int index = 0; index < 4; ++index) {
      scan_bar(corner(index, 0), corner(index, top), 0.5);
      for (int storey = 0; 3.0 * (storey + 1) < top; ++storey)
        scan_bar(corner(index, 3.0 * storey), corner(index + 1, 3.0 * (storey + 1)), 0.6);
    }
  }

  double radius_;
  const Clearance& clearance_;
  Random& random_;
  double per_metre_;  ///< Echoes on a wire.
  double noise_ = size_between(random_, 0.01, 0.08);

  bool lattice_ = false;
  std::vector<std::array<double, 2>> wires_;  ///< Across, and the height in the middle of a span.
  double bundle_ = 0;
  double half_width_ = 0;
  double top_ = 0;
  double span_ = 0;
  double sag_ = 0;
  Frame frame_;
  double base_ = 0;
  double grade_ = 0;
  double start_ = 0;
  ScannedPoints scan_;
};

}  // namespace

ScannedPoints generate_power_line(double radius, double density, const Clearance& clearance, Random& random) {
  return Line(radius, density, clearance, random).scan();
}

}  // namespace kpconv::scenes
