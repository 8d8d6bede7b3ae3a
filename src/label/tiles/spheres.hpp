#pragma once

#include <map>

#include "label/tiles/cover.hpp"

namespace kpconv {

/// Whether a point's result depends on the whole batch or on where it lies in its sphere, so that a large
/// tile would show the network what it was never trained on.
bool needs_spheres(const Network& network);

/// Spheres of the network's input radius. Each owns the points of one cube of a grid fixed in map
/// coordinates, and is centred on their bounding box. A cube is as wide as the radius, so its points lie
/// within 0.87 of it, and within 0.71 on flat ground.
class Spheres : public Cover {
 public:
  /// Squares of whole cubes.
  static SquareGrid grid(const Network& network);

  Spheres(const Threads& threads, const Network& network, const Piece& piece);

  std::vector<Tile> tiles(const Threads& threads) const override;
  TilePoints points_of(const Threads& threads, const Tile& tile, double turn) const override;

 private:
  using Rows = std::vector<int32_t>;

  Position cube_of(const Position& point) const;
  Position centre_of(const Rows& rows) const;
  std::vector<const Rows*> cubes_around(const Position& cube) const;

  double radius_;
  std::map<Position, Rows> cubes_;
};

}  // namespace kpconv
