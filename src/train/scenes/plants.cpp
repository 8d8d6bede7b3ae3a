#include "train/scenes/plants.hpp"

namespace kpconv::scenes {
namespace {

constexpr int max_plants = 1500;

struct Species {
  Species(double minimum, double maximum, Random& random)
      : height(size_between(random, minimum, maximum)),
        conical(height > 3 && chance(random, 0.35)),
        spread(conical ? between(random, 0.12, 0.25) : between(random, 0.2, 0.45) + 0.6 / height),
        free_path(std::min(size_between(random, 0.4, 5), height / 2)) {}

  double height;
  bool conical;
  double spread;
  double free_path;
};

void add_plant(const Terrain& terrain, const std::array<double, 2>& place, const Species& species,
               Random& random, std::vector<Crown>& crowns) {
  const Terrain::Spot spot = terrain.at(place[0], place[1]);
  if (spot.offshore > 0) return;
  const double height = species.height * size_between(random, 0.6, 1.3);
  const double radius = height * species.spread * size_between(random, 0.8, 1.25);
  crowns.push_back({place, radius, spot.height + height * (height < 3 ? -0.3 : between(random, 0.05, 0.55)),
                    spot.height + height, species.conical, species.free_path,
                    Waves(radius, between(random, 0.1, 0.3), random)});
}

void scatter(const Terrain& terrain, double radius, const Species& species, double cover, Random& random,
             std::vector<Crown>& crowns) {
  const double crown_area = std::numbers::pi * std::pow(species.height * species.spread, 2);
  const auto count = static_cast<int>(std::min<double>(4 * radius * radius * cover / crown_area, max_plants));
  const Waves clearings(size_between(random, 20, 150), 1, random);
  const double edge = between(random, -1.5, 0.3);
  for (int index = 0; index <= count; ++index) {
    const Frame place = Frame::near_origin(radius, random);
    if (clearings(place.x, place.y) > edge) add_plant(terrain, {place.x, place.y}, species, random, crowns);
  }
}

}  // namespace

void Crown::meet(double x, double y, Random& random, std::vector<double>& heights) const {
  const double dx = x - centre[0];
  const double dy = y - centre[1];
  const double squared = (dx * dx + dy * dy) / (radius * radius);
  if (squared > 2) return;
  const double lump = lumps(x, y);
  const double out = std::sqrt(squared) * (1 + lump);
  if (out >= 1) return;
  const double widest = conical ? bottom : bottom + 0.35 * (top - bottom);
  const double dome = std::sqrt(1 - out * out);
  double height = widest + (top - widest) * (conical ? 1 - out : dome) * (1 - 0.5 * lump);
  const double lowest = widest - (widest - bottom) * dome;
  for (int leaves = 0; leaves < 4; ++leaves) {
    height += free_path * std::log(1 - random.uniform());
    if (height < lowest) return;
    heights.push_back(height);
  }
}

std::vector<Crown> plant(const Terrain& terrain, double radius, Random& random) {
  std::vector<Crown> crowns;
  const bool forest = chance(random, 0.4);
  if (forest) scatter(terrain, radius + 4, Species(6, 35, random), between(random, 0.5, 2.5), random, crowns);
  if (chance(random, 0.7))
    scatter(terrain, radius, Species(3, 25, random), size_between(random, 0.02, 0.4), random, crowns);
  if (chance(random, 0.6))
    scatter(terrain, radius, Species(0.6, 3, random), size_between(random, 0.01, 0.5), random, crowns);
  for (int64_t hedges = forest ? 0 : random.below(3); hedges > 0; --hedges) {
    const Frame line = Frame::near_origin(0.7 * radius, random);
    const Species species(1, 6, random);
    const double gap = 0.7 * species.height * species.spread;
    for (auto index = static_cast<int>(size_between(random, 8, 60) / gap); index >= 0; --index)
      add_plant(terrain, line.world(index * gap - 10, 0), species, random, crowns);
  }
  return crowns;
}

}  // namespace kpconv::scenes
