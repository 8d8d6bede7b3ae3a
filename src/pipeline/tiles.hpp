#pragma once

#include "pipeline/cover.hpp"

namespace kpconv {

/// Squares of any height with a margin, on a grid fixed in map coordinates.
class Tiling : public Cover {
 public:
  /// `tile_size` is as in `SegmentOptions`.
  Tiling(const Network& network, const Scan& scan, double tile_size);

  std::vector<Tile> tiles(const Threads& threads) const override;
  TilePoints points_of(const Threads& threads, const Tile& tile) const override;
  bool too_large(const Tile& tile, int64_t cells) const override;
  std::vector<Tile> split(const Threads& threads, const Tile& tile) const override;

 private:
  std::vector<Tile> distribute(const Threads& threads, const Tile* parent, double size) const;
  Position anchor_of(const Tile& tile) const;

  double size_;
  int64_t most_cells_;
};

}  // namespace kpconv
