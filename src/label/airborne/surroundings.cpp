#include "label/airborne/surroundings.hpp"

namespace kpconv::airborne {

std::vector<double> lowest_cells(const Threads& threads, const Scan& scan, std::span<const Tile> tiles) {
  std::vector<std::vector<double>> found(tiles.size());
  threads.parallel_for(std::ssize(tiles), 1, [&](Chunk chunk) {
    const Tile& tile = tiles[chunk.index];
    const LocalFrame frame(tile.square, 0);
    const Box own = tile.square.box().widened(relief_cell);
    Raster<double> lowest(frame(own), relief_cell, HUGE_VAL);
    threads.parallel_for(std::ssize(tile.rows), 65536, [&](Chunk part) {
      for (int64_t i = part.begin; i < part.end; ++i) {
        const auto [x, y, z] = scan.point(tile.rows[i]);
        if (own.holds(x, y))
          keep_first(lowest.values[lowest.index_of(x - frame.origin()[0], y - frame.origin()[1])], z);
      }
    });
    lowest.for_each([&](int column, int row) {
      if (lowest(column, row) == HUGE_VAL) return;
      found[chunk.index].insert(found[chunk.index].end(),
                                {lowest.centre(0, column) + frame.origin()[0],
                                 lowest.centre(1, row) + frame.origin()[1], lowest(column, row)});
    });
  });
  std::vector<double> cells;
  for (const std::vector<double>& part : found) cells.insert(cells.end(), part.begin(), part.end());
  return cells;
}

Surroundings::Surroundings(const GridSquare& square)
    : frame_(square, 0), lowest_(frame_(square.box().widened(relief_reach)), relief_cell, HUGE_VAL) {}

void Surroundings::add(View<const double> cells) {
  for (int64_t row = 0; row < cells.rows; ++row) {
    double& height = lowest_.under(frame_(Position{cells(row, 0), cells(row, 1), 0}).data());
    height = std::min(height, cells(row, 2));
  }
}

Raster<float> Surroundings::lowest_round(const Box& inner, const LocalFrame& frame,
                                         const PointPasses& points) const {
  const Box wanted = inner.widened(relief_reach);
  // A cell that the border of `inner` cuts has points that are not among those given.
  const Box known = inner.widened(-relief_cell / 2);
  std::vector<float> cells;
  lowest_.for_each([&](int column, int row) {
    if (lowest_(column, row) == HUGE_VAL) return;
    const Position cell{lowest_.centre(0, column) + frame_.origin()[0],
                        lowest_.centre(1, row) + frame_.origin()[1], lowest_(column, row)};
    if (wanted.holds(cell[0], cell[1]) && !known.holds(cell[0], cell[1]))
      std::ranges::copy(frame(cell), std::back_inserter(cells));
  });
  const View<const float> outer(cells.data(), std::ssize(cells) / 3, 3);
  Box box = points.box();
  for (int64_t row = 0; row < outer.rows; ++row) box.include(outer(row, 0), outer(row, 1));
  Raster<float> lowest = empty_lowest(box);
  lower_to(lowest, outer);
  points.for_each([&](int32_t, const float* point) { keep_first(lowest.under(point), point[2]); });
  return lowest;
}

}  // namespace kpconv::airborne
