#pragma once

#include <map>

#include "label/tiles/cover.hpp"

namespace kpconv {

/// Whether a point's result depends on the whole batch or on where it lies in its sphere, so that a large
/// tile would show the network what it was never trained on.
bool needs_spheres(const Network& network);

/// Whether a cloud of this many raw points is kept together, so that it can take one pass if it lies within
/// the network's test radius.
bool is_one_room(const Network& network, int64_t points);

/// Spheres of the network's input radius. Each owns the points of one cube of a grid fixed in map
/// coordinates, and is centred on their bounding box. A cube is as wide as the radius, so its points lie
/// within 0.87 of it, and within 0.71 on flat ground. A room that fits is a single tile instead.
class Spheres : public Cover {
 public:
  /// Squares of whole cubes.
  static SquareGrid grid(const Network& network);

  Spheres(const Threads& threads, const Network& network, const Piece& piece);

  std::vector<Tile> tiles(const Threads& threads) const override;
  TilePoints points_of(const Threads& threads, const Tile& tile, double turn) const override;
  bool too_large(const Tile& tile, int64_t cells) const override;
  std::vector<Tile> split(const Threads& threads, const Tile& tile) const override;

 private:
  using Rows = std::vector<int32_t>;

  std::vector<Tile> cube_tiles() const;
  Position cube_of(const Position& point) const;
  Position centre_of(const Rows& rows) const;
  std::vector<const Rows*> cubes_around(const Position& cube) const;

  double radius_;
  double room_radius_;  ///< 0 if the piece is no room.
  int64_t max_room_cells_;
  std::map<Position, Rows> cubes_;
};

}  // namespace kpconv
