#include "pipeline/tiles.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/fail.hpp"

namespace kpconv {
namespace {

/// A tile is split in four beyond these, which bounds the memory of a pass: its raw points, and the values of
/// the widest layer that has a row for each cell.
constexpr int64_t most_raw_points = 8'000'000;
constexpr int64_t most_values = 32'000'000;

/// In coarsest cells. With this margin, 99.99% of an airborne scan's labels equal those of a single pass.
constexpr int margin_cells = 2;

double index_of(double coordinate, double size) { return std::floor(coordinate / size); }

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

/// What one chunk of points gives to one tile.
struct Part {
  std::vector<int32_t> rows;
  bool owns_points = false;
  int32_t* destination = nullptr;
};
using Parts = std::map<Place, Part>;

/// Hands a point to the tiles that it is in or near.
void hand_out(int32_t row, double x, double y, double size, double margin, Parts& parts,
              Parts::iterator& recent) {
  const Place low{index_of(x - margin, size), index_of(y - margin, size)};
  const Place high{index_of(x + margin, size), index_of(y + margin, size)};
  const Place own = low == high ? low : Place{index_of(x, size), index_of(y, size)};
  // Far enough out, adding 1 to an index changes nothing. The second bounds end the loops there.
  for (int dx = 0; dx <= high[0] - low[0] && dx <= 2 * margin_cells; ++dx) {
    for (int dy = 0; dy <= high[1] - low[1] && dy <= 2 * margin_cells; ++dy) {
      const Place place{low[0] + dx, low[1] + dy};
      if (recent == parts.end() || recent->first != place) recent = parts.try_emplace(place).first;
      Part& part = recent->second;
      if (part.rows.empty() || part.rows.back() != row) part.rows.push_back(row);
      part.owns_points |= place == own;
    }
  }
}

}  // namespace

Tiling::Tiling(const Network& network, const Scan& scan, double tile_size)
    : Cover(network, scan), most_cells_(most_values / finest_width(network)) {
  require(tile_size >= 0, "the tile size cannot be {}", tile_size);
  if (tile_size == 0) tile_size = std::max(32 * coarsest(), 1024 * cell());
  // The tolerance keeps a size that is a whole number of cells from being rounded up to one more.
  size_ = std::max(1.0, std::ceil(tile_size / coarsest() - 1e-9)) * coarsest();
}

std::vector<Tile> Tiling::tiles(const Threads& threads) const { return distribute(threads, nullptr, size_); }

std::vector<Tile> Tiling::split(const Threads& threads, const Tile& tile) const {
  return distribute(threads, &tile, tile.size / 2);
}

bool Tiling::too_large(const Tile& tile, int64_t cells) const {
  return (cells > most_cells_ || std::ssize(tile.rows) > most_raw_points) && std::isfinite(tile.size) &&
         tile.size / 2 >= 2 * margin_cells * coarsest();
}

std::vector<Tile> Tiling::distribute(const Threads& threads, const Tile* parent, double size) const {
  const int64_t count = parent != nullptr ? std::ssize(parent->rows) : scan().size();
  std::vector<Parts> found(divide_up(count, grain));
  threads.parallel_for(count, grain, [&](Chunk chunk) {
    auto recent = found[chunk.index].end();
    for (int64_t i = chunk.begin; i < chunk.end; ++i) {
      const auto row = parent != nullptr ? parent->rows[i] : static_cast<int32_t>(i);
      const auto [x, y, z] = scan().point(row);
      if (std::isfinite(x + y + z))
        hand_out(row, x, y, size, margin_cells * coarsest(), found[chunk.index], recent);
    }
  });

  std::map<Place, std::vector<Part*>> parts_of_place;
  for (Parts& parts : found) {
    for (auto& [place, part] : parts) parts_of_place[place].push_back(&part);
  }
  std::vector<Tile> tiles;
  tiles.reserve(parts_of_place.size());
  for (const auto& [place, parts] : parts_of_place) {
    const bool inside =
        parent == nullptr || parent->place == Place{index_of(place[0], 2), index_of(place[1], 2)};
    if (!inside || std::ranges::none_of(parts, &Part::owns_points)) continue;
    size_t rows = 0;
    for (const Part* part : parts) rows += part->rows.size();
    int32_t* next = tiles.emplace_back(Tile{place, size, std::vector<int32_t>(rows)}).rows.data();
    for (Part* part : parts) part->destination = std::exchange(next, next + part->rows.size());
  }
  threads.parallel_for(std::ssize(found), 1, [&](Chunk chunk) {
    for (const auto& [place, part] : found[chunk.index]) {
      if (part.destination != nullptr) std::ranges::copy(part.rows, part.destination);
    }
  });
  return tiles;
}

/// The tile's corner, at the height of its middle point. A stray point does not move a median.
Position Tiling::anchor_of(const Tile& tile) const {
  Position anchor{};
  for (int axis = 0; axis < 3; ++axis) {
    if (axis < 2 && std::isfinite(tile.size)) {
      anchor[axis] = tile.place[axis] * tile.size;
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

TilePoints Tiling::points_of(const Threads& threads, const Tile& tile) const {
  return gather(threads, tile.rows, anchor_of(tile), [&](int64_t, const Position& point) {
    return Place{index_of(point[0], tile.size), index_of(point[1], tile.size)} == tile.place;
  });
}

}  // namespace kpconv
