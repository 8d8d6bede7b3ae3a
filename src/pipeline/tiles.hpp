#pragma once

/// Cutting a raw cloud into tiles that a network can take in one pass.

#include <array>
#include <vector>

#include "core/threads.hpp"
#include "net/network.hpp"
#include "pipeline/scan.hpp"

namespace kpconv {

/// A square's place on a grid in map coordinates. Doubles, so that no coordinate overflows.
using Place = std::array<double, 2>;

struct Tile {
  Place place{};
  double size = 0;
  std::vector<int32_t> rows;  ///< Of the scan, ascending: the tile's own points and its margin's.
};

/// A tile's raw points in host memory.
struct TilePoints {
  Array<float> points;  ///< Relative to the tile's corner.
  Array<float> features;
  Array<int32_t> owned_rows;  ///< Each point's row in the scan, or -1 in the margin.
};

/// The tiles depend on nothing but the network, the tile size and the points. Every finite point is owned by
/// one.
class Tiling {
 public:
  /// `tile_size` is as in `SegmentOptions`.
  Tiling(const Network& network, const Scan& scan, double tile_size);

  double cell() const { return cell_; }
  std::vector<Tile> tiles(const Threads& threads) const;
  TilePoints points_of(const Threads& threads, const Tile& tile) const;

  /// Whether a tile with this many occupied cells takes too much memory, and can be split.
  bool too_large(const Tile& tile, int64_t cells) const;
  std::vector<Tile> quarters(const Threads& threads, const Tile& tile) const;

 private:
  std::vector<Tile> distribute(const Threads& threads, const Tile* parent, double size) const;
  std::array<double, 3> origin_of(const Tile& tile) const;

  const Scan& scan_;
  double cell_;
  double coarsest_;
  double size_;
  int64_t most_cells_;
};

}  // namespace kpconv
