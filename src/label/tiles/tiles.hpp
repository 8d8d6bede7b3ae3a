#pragma once

#include "label/tiles/cover.hpp"

namespace kpconv {

/// The channels of the widest layer that has a row for each input cell, and at least 32.
int64_t finest_width(const Network& network);

/// Squares of any height with a margin, on a grid fixed in map coordinates.
class Tiling : public Cover {
 public:
  /// `tile_size` is as in `SegmentOptions`.
  static SquareGrid grid(const Network& network, double tile_size);

  Tiling(const Network& network, const Piece& piece, double tile_size);

  std::vector<Tile> tiles(const Threads& threads) const override;
  TilePoints points_of(const Threads& threads, const Tile& tile, double turn) const override;
  bool too_large(const Tile& tile, int64_t cells) const override;
  std::vector<Tile> split(const Threads& threads, const Tile& tile) const override;

 private:
  Position anchor_of(const Tile& tile) const;

  SquareGrid grid_;
  int64_t max_cells_;
};

}  // namespace kpconv
