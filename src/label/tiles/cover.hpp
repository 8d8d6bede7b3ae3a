#pragma once

/// Cutting a raw cloud into tiles.

#include <cmath>
#include <optional>
#include <vector>

#include "label/tiles/squares.hpp"
#include "net/graph/network.hpp"

namespace kpconv {

/// Points to label.
struct Piece {
  const Scan* scan = nullptr;
  std::optional<GridSquare> square;  ///< If there is one, the points outside it are only a margin.
  bool labels_margin = false;        ///< Whether the margin's points get labels too, though poorer ones.
};

/// A tile's raw points in host memory.
struct TilePoints {
  Array<float> points;  ///< Relative to an origin nearby.
  Array<float> features;
  Array<int32_t> owned_rows;  ///< Each point's row in the scan, or -1 in the margin.
};

/// The tiles depend on nothing but the network, the options and the points. Every finite point of the
/// piece is owned by one.
class Cover {
 public:
  Cover(const Network& network, const Piece& piece)
      : piece_(piece), cell_(network.cells.front()), coarsest_(network.cells.back()) {}
  Cover(const Cover&) = delete;
  Cover& operator=(const Cover&) = delete;
  virtual ~Cover() = default;

  double cell() const { return cell_; }
  virtual std::vector<Tile> tiles(const Threads& threads) const = 0;
  /// `turn` is an angle about z.
  virtual TilePoints points_of(const Threads& threads, const Tile& tile, double turn) const = 0;

  /// Whether a tile with this many occupied cells takes too much memory, and can be split.
  virtual bool too_large(const Tile& /*tile*/, int64_t /*cells*/) const { return false; }
  virtual std::vector<Tile> split(const Threads& /*threads*/, const Tile& tile) const { return {tile}; }

 protected:
  static constexpr int64_t grain = 16384;

  /// The points of `rows`, relative to the multiple of the coarsest cell that is nearest `centre`. `owns`
  /// takes an index into `rows` and the point.
  template <class Owns>
  TilePoints gather(const Threads& threads, const std::vector<int32_t>& rows, const Position& centre,
                    double turn, const Owns& owns) const {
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
    const auto from = [cosine = std::cos(turn), sine = std::sin(turn)](const Position& zero,
                                                                       const Position& point) {
      const double x = point[0] - zero[0];
      const double y = point[1] - zero[1];
      return Position{cosine * x - sine * y, sine * x + cosine * y, point[2] - zero[2]};
    };
    const int64_t count = std::ssize(rows);
    TilePoints raw{{count, 3}, {count, scan().feature_count()}, {count, 1}};
    threads.parallel_for(count, grain, [&](Chunk chunk) {
      for (int64_t i = chunk.begin; i < chunk.end; ++i) {
        const Position point = scan().point(rows[i]);
        const Position local = from(origin, point);
        for (int axis = 0; axis < 3; ++axis) raw.points(i, axis) = static_cast<float>(local[axis]);
        scan().write_features(rows[i], &raw.features(i), from(centre, point));
        raw.owned_rows(i) = owns(i, point) ? rows[i] : -1;
      }
    });
    return raw;
  }

  const Scan& scan() const { return *piece_.scan; }
  const std::optional<GridSquare>& square() const { return piece_.square; }
  bool labels_margin() const { return piece_.labels_margin; }

 private:
  Piece piece_;
  double cell_;
  double coarsest_;
};

}  // namespace kpconv
