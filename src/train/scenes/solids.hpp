#pragma once

/// Generated things that stop a pulse: buildings, vehicles, fences and bridges.

#include <vector>

#include "label/terrain/box.hpp"
#include "train/scenes/terrain.hpp"

namespace kpconv::scenes {

struct Solid {
  enum class Top { flat, gable, hip, shed, barrel, car };

  /// The height of its top, or minus infinity beside it. `ground` is the terrain's there.
  double top(double x, double y, double ground) const;
  Box box() const;

  Frame frame;
  std::array<double, 2> half{};
  int32_t code = 0;
  double height = 0;  ///< Of the eaves.
  Top shape = Top::flat;
  double pitch = 0;
  double bay = 0;  ///< The width of each of several ridges, or of a vehicle's cabin as a share of its length.
  double parapet = 0;
  double court = 0;  ///< The share of its sides that an open yard in its middle takes.
  double grade = 0;  ///< Along its length.
  bool round = false;
  bool on_ground = false;  ///< Its height is above the terrain.
  double cover = 1;        ///< The share of the pulses that it stops.
  double lost = 0;         ///< The share of those that give no echo.
  double walls = 0;        ///< The points on its walls, for each one on as much ground.
  double brightness = 0;
};

using Solids = std::vector<Solid>;

// Each adds things that lie, at least in part, within `radius` of the origin.

void add_hall(const Terrain& terrain, double radius, Random& random, Solids& solids);
/// From a lone farm to the blocks of an old town.
void add_settlement(const Terrain& terrain, double radius, Random& random, Solids& solids);
void add_vehicles(double radius, Random& random, Solids& solids);
void add_fences(double radius, Random& random, Solids& solids);
void add_bridge(const Terrain& terrain, const Landform& valley, Random& random, Solids& solids);

}  // namespace kpconv::scenes
