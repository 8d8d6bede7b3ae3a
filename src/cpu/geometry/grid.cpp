#include "cpu/geometry/grid.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "cpu/geometry/sort.hpp"
#include "cpu/tuning.hpp"

namespace kpconv::cpu {

Bounds bounds_of(const Workspace& work, View<const float> points) {
  auto parts = work.allocate<Bounds>(divide_up(points.rows, tuning::light_grain));
  work.threads.parallel_for(points.rows, tuning::light_grain, [&](Chunk chunk) {
    parts(chunk.index) = work.geometry.bounds(rows_of(points, chunk.begin, chunk.end));
  });
  Bounds box;
  for (const Bounds& part : parts) {
    box.finite += part.finite;
    for (int axis = 0; axis < 3; ++axis) {
      box.low[axis] = std::min(box.low[axis], part.low[axis]);
      box.high[axis] = std::max(box.high[axis], part.high[axis]);
    }
  }
  return box;
}

Lattice search_lattice(const Bounds& supports, float radius, int64_t max_points) {
  // The margin covers the rounding of a squared distance, and of a product in double.
  Lattice lattice{.inverse_cell = 1 / (radius * (1 + 1e-5)), .index_bits = index_bits_for(max_points)};
  std::array<double, 3> needed{};
  for (int axis = 0; axis < 3; ++axis) {
    lattice.first[axis] = std::floor(supports.low[axis] * lattice.inverse_cell);
    needed[axis] = std::floor(supports.high[axis] * lattice.inverse_cell) - lattice.first[axis] + 1;
    // So far out, subtracting the first cell would round away the nearer ones.
    if (std::abs(lattice.first[axis]) > 0x1p40) {
      lattice.first[axis] = 0;
      needed[axis] = INFINITY;
    }
  }

  // The shortest axis takes the bits that it needs, up to its share, and leaves the rest to the others.
  std::array<int, 3> axes{0, 1, 2};
  std::ranges::sort(axes, {}, [&](int axis) { return needed[axis]; });
  double room = std::ldexp(1.0, 63 - lattice.index_bits);
  for (int done = 0; done < 3; ++done) {
    const int axis = axes[done];
    const auto share = static_cast<uint64_t>(std::pow(room, 1.0 / (3 - done)));
    const auto longest = static_cast<double>(std::bit_floor(share));
    lattice.period[axis] = 2 * longest;
    lattice.size[axis] = std::max(3.0, std::min(needed[axis], longest) + 1);
    room /= lattice.size[axis];
  }
  return lattice;
}

Grid build_grid(const Workspace& work, const PointSet& set, const Lattice& lattice) {
  const int index_bits = lattice.index_bits;
  const auto end_key = static_cast<uint64_t>(lattice.keys());
  auto items = work.allocate<uint64_t>(set.points.rows);
  work.threads.parallel_for(items.rows(), tuning::light_grain / 2, [&](Chunk chunk) {
    work.geometry.search_items(rows_of(set.points, chunk.begin, chunk.end), lattice, chunk.begin,
                               &items(chunk.begin));
  });
  sort_items(work, items, index_bits, static_cast<int>(std::bit_width(end_key)));

  Grid grid;
  grid.size = std::lower_bound(items.begin(), items.end(), end_key << index_bits) - items.begin();
  grid.starts = work.allocate<int32_t>(grid.size + vector_slack);
  grid.cells = find_runs(work, items.data(), grid.size, index_bits, grid.starts.data());
  std::fill_n(&grid.starts(grid.cells), vector_slack, static_cast<int32_t>(grid.size));

  grid.keys = work.allocate<int64_t>(grid.cells + vector_slack);
  work.threads.parallel_for(grid.cells, tuning::light_grain, [&](Chunk chunk) {
    for (int64_t cell = chunk.begin; cell < chunk.end; ++cell) {
      grid.keys(cell) = static_cast<int64_t>(items(grid.starts(cell)) >> index_bits);
    }
  });
  std::fill_n(&grid.keys(grid.cells), vector_slack, std::numeric_limits<int64_t>::max());

  grid.coordinates = work.allocate<float>(3, grid.size + vector_slack);
  grid.ids = work.allocate<int32_t>(grid.size + vector_slack);
  work.threads.parallel_for(grid.size, tuning::light_grain / 2, [&](Chunk chunk) {
    const PointSet from = set;
    const View<float> coordinates = grid.coordinates;
    const uint64_t mask = (uint64_t{1} << index_bits) - 1;
    for (int64_t i = chunk.begin; i < chunk.end; ++i) {
      const auto index = static_cast<int64_t>(items(i) & mask);
      for (int axis = 0; axis < 3; ++axis) coordinates(axis, i) = from.points(index, axis);
      grid.ids(i) = from.id(index);
    }
  });
  return grid;
}

}  // namespace kpconv::cpu
