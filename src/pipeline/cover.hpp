#pragma once

/// Cutting a raw cloud into pieces that a network can take in one pass. Whatever its shape, a piece is called
/// a tile.

#include <array>
#include <cmath>
#include <vector>

#include "core/threads.hpp"
#include "net/network.hpp"
#include "pipeline/scan.hpp"

namespace kpconv {

/// A square's place on a grid in map coordinates. Doubles, so that no coordinate overflows.
using Place = std::array<double, 2>;

struct Tile {
  Place place{};              ///< Of a square.
  double size = 0;            ///< Of a square.
  std::vector<int32_t> rows;  ///< Of the scan, ascending: the tile's own points, and a square's margin.
};

/// A tile's raw points in host memory.
struct TilePoints {
  Array<float> points;  ///< Relative to an origin nearby.
  Array<float> features;
  Array<int32_t> owned_rows;  ///< Each point's row in the scan, or -1 in the margin.
};

/// The tiles depend on nothing but the network, the options and the points. Every finite point is owned by
/// one.
class Cover {
 public:
  Cover(const Network& network, const Scan& scan)
      : scan_(scan), cell_(network.cells.front()), coarsest_(network.cells.back()) {}
  Cover(const Cover&) = delete;
  Cover& operator=(const Cover&) = delete;
  virtual ~Cover() = default;

  double cell() const { return cell_; }
  virtual std::vector<Tile> tiles(const Threads& threads) const = 0;
  virtual TilePoints points_of(const Threads& threads, const Tile& tile) const = 0;

  /// Whether a tile with this many occupied cells takes too much memory, and can be split.
  virtual bool too_large(const Tile& /*tile*/, int64_t /*cells*/) const { return false; }
  virtual std::vector<Tile> split(const Threads& /*threads*/, const Tile& tile) const { return {tile}; }

 protected:
  static constexpr int64_t grain = 16384;

  /// The points of `rows`, relative to the multiple of the coarsest cell that is nearest `centre`. `owns`
  /// takes an index into `rows` and the point.
  template <class Owns>
  TilePoints gather(const Threads& threads, const std::vector<int32_t>& rows, const Position& centre,
                    const Owns& owns) const {
    // Scanners round coordinates, so many lie exactly on a cell's border, where the origin would decide their
    // cell. Shifting all by a small share of a cell decides it the same way in every tile.
    constexpr double border_shift = 1.0 / 1024;
    Position origin{};
    for (int axis = 0; axis < 3; ++axis) {
      const double rounded = std::round(centre[axis] / coarsest_) * coarsest_;
      // Very far out, the product's own rounding is more than a cell.
      origin[axis] =
          (std::abs(rounded - centre[axis]) <= coarsest_ ? rounded : centre[axis]) - border_shift * cell_;
    }
    const int64_t count = std::ssize(rows);
    TilePoints raw{{count, 3}, {count, scan_.feature_count()}, {count, 1}};
    threads.parallel_for(count, grain, [&](Chunk chunk) {
      for (int64_t i = chunk.begin; i < chunk.end; ++i) {
        const Position point = scan_.point(rows[i]);
        for (int axis = 0; axis < 3; ++axis)
          raw.points(i, axis) = static_cast<float>(point[axis] - origin[axis]);
        scan_.write_features(rows[i], &raw.features(i), centre);
        raw.owned_rows(i) = owns(i, point) ? rows[i] : -1;
      }
    });
    return raw;
  }

  const Scan& scan() const { return scan_; }
  double coarsest() const { return coarsest_; }

 private:
  const Scan& scan_;
  double cell_;
  double coarsest_;
};

}  // namespace kpconv
