#include "train/scenes/solids.hpp"

#include "label/las_codes.hpp"

namespace kpconv::scenes {
namespace {

using Top = Solid::Top;

/// The lowest and highest terrain under it. The first is minus infinity if it would stand in water.
std::array<double, 2> footing(const Terrain& terrain, const Solid& solid) {
  std::array<double, 2> range{HUGE_VAL, -HUGE_VAL};
  for (const double along : {-1, 0, 1}) {
    for (const double across : {-1, 0, 1}) {
      const auto [x, y] = solid.frame.world(along * solid.half[0], across * solid.half[1]);
      const Terrain::Spot spot = terrain.at(x, y);
      range = {std::min(range[0], spot.offshore > 0 ? -HUGE_VAL : spot.height),
               std::max(range[1], spot.height)};
    }
  }
  return range;
}

void add_roof_fittings(Solid building, Random& random, Solids& solids) {
  const double area = 4 * building.half[0] * building.half[1];
  const auto count =
      static_cast<int>(std::min(40.0, area * size_between(random, 0.001, 0.03)) + random.uniform());
  for (int index = 0; index < count; ++index) {
    Solid fitting = building;
    const double largest = std::min(building.shape == Top::flat ? 4.0 : 1.2, building.half[1] / 2);
    fitting.half = {size_between(random, 0.3, largest), size_between(random, 0.3, largest)};
    const double along = between(random, -0.7, 0.7) * building.half[0];
    fitting.frame = building.frame.moved(along, between(random, -0.5, 0.5) * building.half[1]);
    fitting.height = building.top(fitting.frame.x, fitting.frame.y, 0) + size_between(random, 0.3, 3);
    fitting.shape = Top::flat;
    fitting.parapet = fitting.walls = fitting.court = 0;
    if (std::isfinite(fitting.height)) solids.push_back(fitting);
  }
}

/// Trusses, pipes and buttresses over a roof are no wires.
void add_beams(const Solid& building, Random& random, Solids& solids) {
  const double gap = size_between(random, 4, 16);
  const std::array half{size_between(random, 0.3, 1), building.half[1]};
  const double height = building.height + building.pitch * building.bay / 2 + size_between(random, 1.5, 12);
  for (int index = 0; index * gap < 2 * building.half[0]; ++index) {
    solids.push_back({.frame = building.frame.moved(index * gap - building.half[0], 0),
                      .half = half,
                      .code = building_code,
                      .height = height,
                      .brightness = building.brightness});
  }
}

/// Returns whether the land there could be built on.
bool add_building(const Terrain& terrain, const Frame& frame, std::array<double, 2> half, double eaves,
                  double flat_share, Random& random, Solids& solids) {
  Solid building{.frame = frame, .half = half, .code = building_code};
  if (half[1] > half[0])
    building = {.frame = frame.quarter_turned(), .half = {half[1], half[0]}, .code = building_code};
  const auto [lowest, highest] = footing(terrain, building);
  if (highest - lowest > 9) return false;
  // On a slope, the uphill side is dug in.
  building.height =
      std::max(highest + std::min(eaves, between(random, 0.7, 3)), (lowest + highest) / 2 + eaves);
  const double width = 2 * building.half[1];
  if (!chance(random, flat_share)) {
    constexpr std::array shapes{Top::gable, Top::gable, Top::gable, Top::hip,
                                Top::hip,   Top::shed,  Top::barrel};
    building.shape = shapes[random.below(shapes.size())];
    building.bay =
        width > 18 && chance(random, 0.6) ? width / std::ceil(width / between(random, 5, 30)) : width;
    building.pitch = std::min(size_between(random, 0.12, 1.2), size_between(random, 4, 16) / building.bay);
    if (building.shape == Top::shed) building.pitch /= 2;
  } else if (chance(random, 0.4)) {
    building.parapet = between(random, 0.2, 1.2);
  }
  building.round = building.half[0] < 1.2 * building.half[1] && chance(random, 0.15);
  building.lost = chance(random, 0.06) ? between(random, 0.2, 0.9) : 0;
  building.walls = chance(random, 0.4) ? 0 : size_between(random, 0.02, 0.35);
  building.brightness = between(random, -1, 1);
  building.court = width > 9 && width < 80 && chance(random, 0.15) ? between(random, 0.12, 0.5) : 0;
  solids.push_back(building);
  if (width > 12 && !building.round && chance(random, 0.06)) add_beams(building, random, solids);
  if (building.half[1] > 2 && chance(random, 0.5)) add_roof_fittings(building, random, solids);
  return true;
}

/// With wings, annexes and at times a tower.
void add_compound(const Terrain& terrain, const Frame& frame, std::array<double, 2> half, double eaves,
                  double flat_share, Random& random, Solids& solids) {
  if (!add_building(terrain, frame, half, eaves, flat_share, random, solids)) return;
  for (int64_t wings = random.below(3); wings > 0; --wings) {
    const std::array wing{half[0] * between(random, 0.25, 0.7), half[1] * between(random, 0.4, 1)};
    if (std::min(wing[0], wing[1]) < 1.2) continue;
    const double along = between(random, -1, 1) * half[0];
    const Frame place = frame.moved(along, either_sign(random) * between(random, 0.5, 1) * half[1]);
    const double share = chance(random, 0.06) ? between(random, 1.5, 3.5) : between(random, 0.4, 1.1);
    add_building(terrain, place, wing, std::max(2.0, eaves * share), flat_share, random, solids);
  }
}

/// Levels a plot on a slope, behind a retaining wall.
void add_terrace(const Terrain& terrain, const Frame& frame, double half, Random& random, Solids& solids) {
  Solid terrace{.frame = frame, .half = {half, half * between(random, 0.6, 1)}, .code = ground_code};
  const auto [lowest, highest] = footing(terrain, terrace);
  if (highest - lowest > 9) return;
  terrace.height = std::lerp(lowest, highest, between(random, 0.3, 0.7));
  terrace.brightness = between(random, -0.4, 0.8);
  solids.push_back(terrace);
}

Solid vehicle(const Frame& frame, Random& random) {
  Solid solid{.frame = frame, .code = other_code, .shape = Top::car, .on_ground = true};
  const double kind = random.uniform();
  if (kind < 0.8) {
    solid.half = {between(random, 1.8, 2.45), between(random, 0.8, 0.97)};
    solid.height = between(random, 1.3, 1.75);
    solid.bay = between(random, 0.25, 0.6);
  } else if (kind < 0.95) {
    solid.half = {between(random, 2.3, 3.2), between(random, 0.92, 1.05)};
    solid.height = between(random, 1.85, 2.6);
    solid.bay = between(random, 0.7, 0.9);
  } else {
    solid.half = {between(random, 4, 8), between(random, 1.2, 1.3)};
    solid.height = between(random, 2.8, 4);
    solid.shape = Top::flat;
  }
  solid.pitch = between(random, 0, 0.25);
  solid.grade = between(random, -0.3, 0.3);
  solid.lost = chance(random, 0.3) ? between(random, 0, 0.6) : 0;
  solid.walls = chance(random, 0.5) ? 0 : between(random, 0, 0.2);
  solid.brightness = between(random, -1.2, 0.6);
  return solid;
}

}  // namespace

double Solid::top(double x, double y, double ground) const {
  const auto [along, across] = frame.local(x, y);
  const double from_end = half[0] - std::abs(along);
  const double from_side = half[1] - std::abs(across);
  if (from_end < 0 || from_side < 0) return -HUGE_VAL;
  if (std::abs(along) < court * half[0] && std::abs(across) < court * half[1]) return -HUGE_VAL;
  if (round && along * along + across * across > half[1] * half[1]) return -HUGE_VAL;
  const double eaves = height + (on_ground ? ground : 0);
  const auto in_bay = [&, from = across + half[1]] { return from - bay * std::floor(from / bay); };
  switch (shape) {
    case Top::flat:
      return eaves + (on_ground ? 0 : grade * along) + (std::min(from_end, from_side) < 0.4 ? parapet : 0);
    case Top::gable:
      return eaves + pitch * (bay / 2 - std::abs(in_bay() - bay / 2));
    case Top::hip:
      return eaves + pitch * std::min(from_end, bay / 2 - std::abs(in_bay() - bay / 2));
    case Top::shed:
      return eaves + pitch * in_bay();
    case Top::barrel:
      return eaves + 2 * pitch * in_bay() * (1 - in_bay() / bay);
    case Top::car: {
      // For a vehicle, the grade says how far off the middle its cabin is.
      const double off_cabin = std::abs(along - grade * half[0]) - bay * half[0];
      return eaves - 0.42 * height * std::clamp(off_cabin / 0.7, 0.0, 1.0) - pitch * across * across;
    }
  }
  return eaves;
}

Box Solid::box() const {
  Box box;
  for (const double along : {-half[0], half[0]}) {
    for (const double across : {-half[1], half[1]}) {
      const auto [x, y] = frame.world(along, across);
      box.include(x, y);
    }
  }
  return box;
}

void add_hall(const Terrain& terrain, double radius, Random& random, Solids& solids) {
  const double half_width = size_between(random, 10, 85);
  const std::array half{std::min(half_width * size_between(random, 1, 3.5), 130.0), half_width};
  const auto offset = [&](double side) {
    return chance(random, 0.4) ? either_sign(random) * side : between(random, -side, side);
  };
  const double along = offset(half[0]);
  const double across = offset(half[1]);
  const Frame frame = Frame::near_origin(0.6 * radius, random).moved(along, across);
  const double eaves = size_between(random, 3, half_width < 50 ? 40 : 22);
  if (chance(random, 0.6)) {
    add_building(terrain, frame, half, eaves, 0.65, random, solids);
  } else {
    add_compound(terrain, frame, half, eaves, 0.65, random, solids);
  }
}

void add_settlement(const Terrain& terrain, double radius, Random& random, Solids& solids) {
  const bool town = chance(random, 0.35);
  const double plot = town ? size_between(random, 9, 32) : size_between(random, 14, 45);
  const double built = town ? between(random, 0.7, 1) : between(random, 0.15, 0.9);
  const double flat_share = std::clamp(between(random, -0.2, 0.8), 0.05, 1.0);
  const double usual_eaves = town ? size_between(random, 5, 26) : size_between(random, 2.5, 8);
  const double street = size_between(random, 2, 18);
  const bool terraced = chance(random, 0.4);
  const auto block = static_cast<double>(2 + random.below(3));
  const Frame grid = Frame::near_origin(plot * block, random);
  const auto plots = static_cast<int>((radius + 30) / plot + block);
  for (int column = -plots; column <= plots; ++column) {
    for (int row = -plots; row <= plots; ++row) {
      Frame frame = grid.moved(column * plot + std::floor(column / block) * street,
                               row * plot + std::floor(row / block) * street);
      if (std::hypot(frame.x, frame.y) > radius + 30) continue;
      if (terraced && chance(random, 0.7)) add_terrace(terrain, frame, plot / 2, random, solids);
      if (!chance(random, built)) continue;
      const double eaves = std::max(2.0, usual_eaves * size_between(random, 0.6, 1.5));
      if (town) {
        const double depth = chance(random, 0.6) ? 0.5 : between(random, 0.25, 0.5);
        add_building(terrain, frame, {plot / 2, plot * depth}, eaves, flat_share, random, solids);
        continue;
      }
      if (built < 0.5) frame = Frame(frame.x, frame.y, between(random, 0, full_turn));
      const std::array half{plot * between(random, 0.18, 0.4),
                            std::min(plot * between(random, 0.14, 0.28), 9.0)};
      add_compound(terrain, frame, half, eaves, flat_share, random, solids);
      if (chance(random, 0.5)) {
        const std::array shed{between(random, 1.5, 3.5), between(random, 1.3, 2.8)};
        add_building(terrain, frame.moved(0.4 * plot, 0.42 * plot), shed, between(random, 2, 3), 0.5, random,
                     solids);
      }
    }
  }
}

void add_vehicles(double radius, Random& random, Solids& solids) {
  if (chance(random, 0.4)) {
    for (int64_t count = 1 + random.below(12); count > 0; --count)
      solids.push_back(vehicle(Frame::near_origin(radius, random), random));
    return;
  }
  const Frame park = Frame::near_origin(0.5 * radius, random);
  const std::array pitch{size_between(random, 5.5, 18), size_between(random, 2.4, 7)};
  const std::array half{radius * between(random, 0.2, 1.5), radius * between(random, 0.1, 1.5)};
  const double taken = between(random, 0.4, 1.2);
  const double untidy = between(random, 0, 0.3);
  for (int column = 0; column * pitch[0] < 2 * half[0]; ++column) {
    for (int row = 0; row * pitch[1] < 2 * half[1]; ++row) {
      const double along = column * pitch[0] - half[0] + untidy * bell(random);
      const Solid parked = vehicle(park.moved(along, row * pitch[1] - half[1]), random);
      if (chance(random, taken) && 2 * parked.half[0] < pitch[0]) solids.push_back(parked);
    }
  }
}

void add_fences(double radius, Random& random, Solids& solids) {
  for (int64_t count = 1 + random.below(4); count > 0; --count) {
    solids.push_back({.frame = Frame::near_origin(0.8 * radius, random),
                      .half = {size_between(random, 3, 40), between(random, 0.06, 0.2)},
                      .code = other_code,
                      .height = between(random, 0.9, 2.4),
                      .on_ground = true,
                      .cover = between(random, 0.4, 1),
                      .walls = between(random, 0, 0.15)});
  }
}

void add_bridge(const Terrain& terrain, const Landform& valley, Random& random, Solids& solids) {
  const double half_length = valley.half_width() + 10;
  const Frame frame = valley.frame().quarter_turned();
  const auto end = [&](double along) {
    const auto [x, y] = frame.world(along, 0);
    return terrain.height(x, y);
  };
  solids.push_back({.frame = frame,
                    .half = {half_length, size_between(random, 1.5, 12)},
                    .code = bridge_code,
                    .height = (end(half_length) + end(-half_length)) / 2,
                    .grade = (end(half_length) - end(-half_length)) / (2 * half_length),
                    .brightness = between(random, -1, 0.3)});
}

}  // namespace kpconv::scenes
