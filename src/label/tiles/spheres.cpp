#include "label/tiles/spheres.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "label/tiles/tiles.hpp"

namespace kpconv {
namespace {

/// In the widest layer that has a row for each of a room's cells.
constexpr int64_t max_room_values = 256'000'000;

bool is_room(const Tile& tile) { return std::isinf(tile.square.size); }

double squared_distance(const Position& a, const Position& b) {
  double squared = 0;
  for (int axis = 0; axis < 3; ++axis) squared += (a[axis] - b[axis]) * (a[axis] - b[axis]);
  return squared;
}

}  // namespace

bool is_one_room(const Network& network, int64_t points) {
  return network.info.test_radius > network.info.input_radius && points <= SquareGrid().max_points &&
         needs_spheres(network);
}

bool needs_spheres(const Network& network) {
  return std::ranges::find(network.nodes, Op::group_norm, &Node::op) != network.nodes.end() ||
         std::ranges::any_of(network.info.features,
                             [](const InputFeature& feature) { return sphere_axis(feature) >= 0; });
}

SquareGrid Spheres::grid(const Network& network) {
  const double radius = network.info.input_radius;
  return {.size = 32 * radius, .margin = radius, .smallest = 2 * radius};
}

Spheres::Spheres(const Threads& threads, const Network& network, const Piece& piece)
    : Cover(network, piece),
      radius_(network.info.input_radius),
      room_radius_((piece.square ? std::isinf(piece.square->size) : is_one_room(network, piece.scan->size()))
                       ? network.info.test_radius
                       : 0),
      max_room_cells_(max_room_values / finest_width(network)) {
  const Scan& scan = *piece.scan;
  std::vector<std::map<Position, Rows>> found(divide_up(scan.size(), grain));
  threads.parallel_for(scan.size(), grain, [&](Chunk chunk) {
    auto& cubes = found[chunk.index];
    auto recent = cubes.end();
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      const Position point = scan.point(row);
      if (!std::ranges::all_of(point, [](double value) { return std::isfinite(value); })) continue;
      const Position cube = cube_of(point);
      if (recent == cubes.end() || recent->first != cube) recent = cubes.try_emplace(cube).first;
      recent->second.push_back(static_cast<int32_t>(row));
    }
  });
  for (auto& cubes : found) {
    for (const auto& [cube, rows] : std::exchange(cubes, {})) {
      Rows& all = cubes_[cube];
      all.insert(all.end(), rows.begin(), rows.end());
    }
  }
}

Position Spheres::cube_of(const Position& point) const {
  return {std::floor(point[0] / radius_), std::floor(point[1] / radius_), std::floor(point[2] / radius_)};
}

std::vector<Tile> Spheres::tiles(const Threads& /*threads*/) const {
  if (room_radius_ == 0 || cubes_.empty()) return cube_tiles();
  Tile room{.square = {.size = HUGE_VAL}};
  for (const auto& [cube, rows] : cubes_) room.rows.insert(room.rows.end(), rows.begin(), rows.end());
  const Position centre = centre_of(room.rows);
  const bool fits = std::ranges::all_of(room.rows, [&](int32_t row) {
    return squared_distance(scan().point(row), centre) <= room_radius_ * room_radius_;
  });
  return fits ? std::vector{std::move(room)} : cube_tiles();
}

bool Spheres::too_large(const Tile& tile, int64_t cells) const {
  return is_room(tile) && cells > max_room_cells_;
}

std::vector<Tile> Spheres::split(const Threads& /*threads*/, const Tile& /*tile*/) const {
  return cube_tiles();
}

std::vector<Tile> Spheres::cube_tiles() const {
  std::vector<Tile> tiles;
  tiles.reserve(cubes_.size());
  for (const auto& [cube, rows] : cubes_) {
    const Position first = scan().point(rows[0]);
    if (!square() || square()->holds(first[0], first[1])) tiles.push_back({.rows = rows});
  }
  return tiles;
}

Position Spheres::centre_of(const Rows& rows) const {
  Position low = scan().point(rows[0]);
  Position high = low;
  for (const int32_t row : rows) {
    const Position point = scan().point(row);
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = std::min(low[axis], point[axis]);
      high[axis] = std::max(high[axis], point[axis]);
    }
  }
  return {std::midpoint(low[0], high[0]), std::midpoint(low[1], high[1]), std::midpoint(low[2], high[2])};
}

std::vector<const Spheres::Rows*> Spheres::cubes_around(const Position& cube) const {
  std::vector<const Rows*> around;
  for (const double x : {cube[0] - 1, cube[0], cube[0] + 1}) {
    for (const double y : {cube[1] - 1, cube[1], cube[1] + 1}) {
      for (const double z : {cube[2] - 1, cube[2], cube[2] + 1}) {
        const auto found = cubes_.find({x, y, z});
        // Far enough out, adding 1 to an index changes nothing.
        if (found == cubes_.end() || found->first == cube || std::ranges::count(around, &found->second) > 0)
          continue;
        around.push_back(&found->second);
      }
    }
  }
  return around;
}

TilePoints Spheres::points_of(const Threads& threads, const Tile& tile, double turn) const {
  const Position centre = centre_of(tile.rows);
  std::vector<const Rows*> around;
  if (!is_room(tile)) around = cubes_around(cube_of(scan().point(tile.rows[0])));
  std::vector<Rows> inside(around.size());
  threads.parallel_for(std::ssize(around), 1, [&](Chunk chunk) {
    for (const int32_t row : *around[chunk.index]) {
      if (squared_distance(scan().point(row), centre) < radius_ * radius_) inside[chunk.index].push_back(row);
    }
  });
  Rows rows = tile.rows;
  for (const Rows& part : inside) rows.insert(rows.end(), part.begin(), part.end());
  return gather(threads, rows, centre, turn,
                [&](int64_t index, const Position&) { return index < std::ssize(tile.rows); });
}

}  // namespace kpconv
