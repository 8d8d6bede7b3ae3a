#include "train/scenes/terrain.hpp"

#include <algorithm>

namespace kpconv::scenes {
namespace {

double smooth(double share) { return share * share * (3 - 2 * share); }

}  // namespace

Outline Outline::line(double radius, Random& random) {
  Outline outline;
  outline.frame_ = Frame::near_origin(radius * (chance(random, 0.8) ? 0.6 : 2), random);
  if (chance(random, 0.75)) {
    const double length = size_between(random, 25, 250);
    outline.bends_ = Waves(length, length * between(random, 0, 0.1), random);
  }
  if (chance(random, 0.4))
    outline.notches_ = Waves(size_between(random, 4, 15), between(random, 0, 0.8), random);
  return outline;
}

Outline Outline::closed(double min_half, double max_half, double radius, Random& random) {
  Outline outline = line(radius, random);
  const double half = size_between(random, min_half, max_half);
  const double long_half = half * size_between(random, 1, 2.5);
  outline.rounding_ = half * between(random, 0.4, 1);
  outline.straight_ = {long_half - outline.rounding_, half - outline.rounding_};
  // The sample then lies anywhere from the middle to the edge.
  const double angle = between(random, 0, full_turn);
  const double out = std::min(1.0, between(random, 0, 1.6));
  outline.frame_ = outline.frame_.moved(out * long_half * std::cos(angle), out * half * std::sin(angle));
  return outline;
}

void Outline::shift(double distance) {
  const double across = frame_.local(0, 0)[1];
  frame_ = frame_.moved(0, rounding_ > 0 && across < 0 ? distance : -distance);
}

double Outline::distance(double x, double y) const {
  const auto [along, across] = frame_.local(x, y);
  const double waviness = bends_(x, y) + notches_(x, y);
  if (rounding_ == 0) return across + waviness;
  const double dx = std::abs(along) - straight_[0];
  const double dy = std::abs(across) - straight_[1];
  const double beyond = dx > 0 && dy > 0 ? std::sqrt(dx * dx + dy * dy) : std::max(dx, dy);
  return beyond - rounding_ + waviness;
}

Landform::Landform(double radius, Random& random) : outline_(Outline::line(radius, random)) {
  double steepness = size_between(random, 0.5, 14);
  const double kind = random.uniform();
  if (kind < 0.22) {  // A bank or a cliff
    steps_ = 1;
    rise_ = size_between(random, 1.5, 60);
  } else if (kind < 0.34) {  // Terraces and retaining walls
    steps_ = 1 + static_cast<int>(random.below(8));
    rise_ = size_between(random, 0.4, 4);
    steepness = size_between(random, 1, 40);
    flat_ = size_between(random, 3, 30);
  } else if (kind < 0.58) {  // A quarry, or a benched hillside
    if (chance(random, 0.75)) outline_ = Outline::closed(6, 70, radius, random);
    steps_ = 1 + static_cast<int>(random.below(6));
    rise_ = size_between(random, 3, 18);
    steepness = size_between(random, 1, 10);
    flat_ = size_between(random, 4, 35);
    outline_.shift(between(random, 0, steps_ * (flat_ + rise_ / steepness)));
  } else if (kind < 0.67) {  // A mound or a mesa, whose sides are never walls
    outline_ = Outline::closed(3, 70, radius, random);
    steps_ = 1 + static_cast<int>(random.below(2));
    rise_ = -size_between(random, 1, 20);
    steepness = size_between(random, 0.4, 1.8);
    flat_ = size_between(random, 3, 15);
  } else if (kind < 0.8) {  // Ditches
    rise_ = size_between(random, 0.4, 3);
    steepness = size_between(random, 0.5, 5);
    flat_ = size_between(random, 0.1, 2.5);
    if (chance(random, 0.6)) period_ = 2 * (flat_ + rise_ / steepness) + size_between(random, 5, 50);
  } else if (kind < 0.89) {  // A gorge
    rise_ = size_between(random, 3, 60);
    flat_ = size_between(random, 0.5, 15);
  } else {  // A dyke
    rise_ = -size_between(random, 0.8, 10);
    steepness = size_between(random, 0.3, 1.2);
    flat_ = size_between(random, 0.7, 12);
  }
  run_ = std::abs(rise_) / steepness;
  rounded_ = chance(random, 0.4);
  if (chance(random, 0.5))
    unevenness_ = Waves(size_between(random, 40, 200), between(random, 0, 0.2), random);
}

Landform Landform::valley(double radius, Random& random) {
  Landform valley;
  valley.outline_ = Outline::line(0.5 * radius, random);
  valley.rise_ = size_between(random, 3, 14);
  valley.run_ = valley.rise_ / size_between(random, 0.5, 4);
  valley.flat_ = size_between(random, 3, 25);
  return valley;
}

Landform Landform::terraces(double radius, Random& random) {
  Landform town;
  town.outline_ = Outline::line(radius, random);
  town.steps_ = 1 + static_cast<int>(random.below(6));
  town.rise_ = size_between(random, 1.5, 9);
  town.run_ = town.rise_ / size_between(random, 0.7, 40);
  town.flat_ = size_between(random, 8, 40);
  town.outline_.shift(between(random, 0, (town.steps_ - 1) * town.flat_));
  return town;
}

double Landform::ramp(double distance) const {
  const double share = std::clamp(distance / run_, 0.0, 1.0);
  return rounded_ ? smooth(share) : share;
}

double Landform::height(double x, double y) const {
  double distance = outline_.distance(x, y);
  double level = 0;
  if (steps_ > 0) {
    const double step = std::clamp(std::floor(distance / (run_ + flat_)), 0.0, steps_ - 1.0);
    level = step + ramp(distance - step * (run_ + flat_)) - steps_;
  } else {
    if (period_ > 0) distance -= period_ * std::floor(distance / period_ + 0.5);
    level = ramp(std::abs(distance) - flat_) - 1;
  }
  return level == 0 ? 0 : rise_ * level * (1 + unevenness_(x, y));
}

Terrain::Terrain(double radius, bool level, Random& random) {
  const double kind = random.uniform();
  const bool mountain = !level && kind > 0.7;
  double slope = 0;
  if (mountain) {
    slope = between(random, 0.1, 1);
  } else if (kind > 0.3) {
    slope = size_between(random, 0.002, level ? 0.04 : 0.25);
  }
  const double uphill = between(random, 0, full_turn);
  slope_ = {slope * std::cos(uphill), slope * std::sin(uphill)};
  if (chance(random, mountain ? 0.95 : 0.65)) {
    const double steepest = mountain ? between(random, 0.1, 0.22) : level ? 0.006 : 0.05;
    for (const double usual : {160, 45, 12, 3}) {
      const double length = usual * size_between(random, 0.6, 1.7);
      if (chance(random, 0.7))
        hills_.emplace_back(length, length * steepest * size_between(random, 0.08, 1), random);
    }
  }
  const int64_t landforms = level || chance(random, 0.3) ? 0 : chance(random, 0.7) ? 1 : 2 + random.below(2);
  for (int64_t index = 0; index < landforms; ++index) landforms_.emplace_back(radius, random);
}

void Terrain::flood(double radius, Random& random) {
  const bool river = chance(random, 0.35);
  Water water{river ? Outline::line(radius, random) : Outline::closed(8, 110, radius, random)};
  water.half_width = river ? size_between(random, 3, 35) : 0;
  water.bank_height = size_between(random, 0.25, 3);
  water.bank_run = water.bank_height / size_between(random, 0.06, 6);
  water.valley_run = size_between(random, 15, 80);
  water.level = dry_height(0, 0) - water.bank_height;
  water_ = water;
}

double Terrain::dry_height(double x, double y) const {
  double height = slope_[0] * x + slope_[1] * y;
  for (const Waves& hills : hills_) height += hills(x, y);
  for (const Landform& landform : landforms_) height += landform.height(x, y);
  return height;
}

Terrain::Spot Terrain::at(double x, double y) const {
  if (!water_) return {dry_height(x, y), -HUGE_VAL};
  double inland = water_->shore.distance(x, y);
  if (water_->half_width > 0) inland = std::abs(inland) - water_->half_width;
  if (inland < 0) return {water_->level, -inland};
  // No land lies below the water.
  const double above = std::abs(dry_height(x, y) - water_->level - water_->bank_height);
  return {water_->level + water_->bank_height * std::min(inland / water_->bank_run, 1.0) +
              above * smooth(std::min(inland / water_->valley_run, 1.0)),
          -inland};
}

}  // namespace kpconv::scenes
