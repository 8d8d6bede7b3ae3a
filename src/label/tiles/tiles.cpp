#include "label/tiles/tiles.hpp"

#include <algorithm>
#include <cmath>

namespace kpconv {
namespace {

/// A tile is split in four if the widest layer that has a row for each cell would have more values.
constexpr int64_t max_values = 24'000'000;

/// Two coarsest cells, or one in a deep network, where two would be much of a tile. With this margin, 99.9%
/// of an airborne scan's labels equal those of a single pass.
double margin_of(const Network& network) {
  return (network.cells.size() <= 5 ? 2 : 1) * network.cells.back();
}

std::vector<Tile> owning(std::vector<Tile> tiles) {
  std::erase_if(tiles, [](const Tile& tile) { return tile.owned == 0; });
  return tiles;
}

}  // namespace

int64_t finest_width(const Network& network) {
  const std::vector<NodeShape>& shapes = network.shapes;
  int64_t width = 32;
  for (size_t index = 0; index < shapes.size(); ++index) {
    const Op op = network.nodes[index].op;
    if (shapes[index].level == 0 && (op == Op::linear || is_convolution(op))) {
      width = std::max(width, shapes[index].channels);
    }
  }
  return width;
}

SquareGrid Tiling::grid(const Network& network, double tile_size) {
  const double coarsest = network.cells.back();
  if (tile_size == 0) tile_size = std::max(32 * coarsest, 1024 * network.cells.front());
  // The tolerance keeps a size that is a whole number of cells from being rounded up to one more.
  return {.size = std::max(1.0, std::ceil(tile_size / coarsest - 1e-9)) * coarsest,
          .margin = margin_of(network),
          .smallest = 2 * margin_of(network)};
}

Tiling::Tiling(const Network& network, const Piece& piece, double tile_size)
    : Cover(network, piece),
      grid_(grid(network, tile_size)),
      max_cells_(max_values / finest_width(network)) {}

std::vector<Tile> Tiling::tiles(const Threads& threads) const {
  if (!square()) return owning(distribute(threads, scan(), nullptr, grid_.size, grid_.margin));
  return owning(
      distribute(threads, scan(), nullptr, square()->size, grid_.margin, {square()->place, square()->place}));
}

std::vector<Tile> Tiling::split(const Threads& threads, const Tile& tile) const {
  return owning(
      distribute(threads, scan(), &tile.rows, tile.square.size / 2, grid_.margin, tile.square.quarters()));
}

bool Tiling::too_large(const Tile& tile, int64_t cells) const {
  return (cells > max_cells_ || std::ssize(tile.rows) > grid_.max_points) && grid_.splits(tile.square);
}

/// The tile's corner, at the height of its middle point. A stray point does not move a median.
Position Tiling::anchor_of(const Tile& tile) const {
  Position anchor{};
  for (int axis = 0; axis < 3; ++axis) {
    if (axis < 2 && std::isfinite(tile.square.size)) {
      anchor[axis] = tile.square.place[axis] * tile.square.size;
    } else {
      std::vector<double> sample;
      for (size_t i = 0; i < tile.rows.size(); i += tile.rows.size() / 255 + 1) {
        sample.push_back(scan().point(tile.rows[i])[axis]);
      }
      std::ranges::sort(sample);
      anchor[axis] = sample[sample.size() / 2];
    }
  }
  return anchor;
}

TilePoints Tiling::points_of(const Threads& threads, const Tile& tile, double turn) const {
  // The piece's margin goes to the tile that it lies beside.
  const Box within = labels_margin() ? square()->box().widened(-cell()) : Box();
  return gather(threads, tile.rows, anchor_of(tile), turn, [&](int64_t, const Position& point) {
    if (!labels_margin() || square()->holds(point[0], point[1])) return tile.square.holds(point[0], point[1]);
    return tile.square.holds(std::max(within.low[0], std::min(point[0], within.high[0])),
                             std::max(within.low[1], std::min(point[1], within.high[1])));
  });
}

}  // namespace kpconv
