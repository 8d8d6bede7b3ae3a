#include "label/airborne/relief.hpp"

#include <array>
#include <cstdint>

namespace kpconv::airborne {
namespace {

// Half the side of each opening's window, in blocks.
constexpr int near_window = 2;
constexpr int far_window = 13;
constexpr int gaps_window = 24;  // In cells.

/// A rise of this much from one cell to the next is no step.
constexpr float free_rise = 0.5F;

/// Sweeps carry a height round this many pairs of corners.
constexpr int sweep_rounds = 3;

Raster<float> with_rim_filled(const Raster<float>& lowest) {
  Raster<float> filled = lowest;
  lowest.for_each([&](int column, int row) {
    float& own = filled(column, row);
    if (own == no_height) lowest.around(column, row, 1, [&](float other) { own = std::min(own, other); });
  });
  return filled;
}

/// A quantile of each block's cells, so that scattered low noise does not count.
Raster<float> blocks_of(const Raster<float>& lowest, int quarters) {
  Raster<float> blocks = lowest.like(no_height, relief_block);
  blocks.for_each([&](int column, int row) {
    std::array<float, size_t{relief_block} * relief_block> heights{};
    int count = 0;
    for (int index = 0; index < std::ssize(heights); ++index) {
      const int x = column * relief_block + index % relief_block;
      const int y = row * relief_block + index / relief_block;
      if (lowest.has(x, y) && lowest(x, y) != no_height) heights[count++] = lowest(x, y);
    }
    if (count == 0) return;
    const auto chosen = heights.begin() + count * quarters / 4;
    std::nth_element(heights.begin(), chosen, heights.begin() + count);
    blocks(column, row) = *chosen;
  });
  return blocks;
}

/// A patch of noise would drag the opening down with it. On a slope, half of what is near lies lower.
Raster<float> without_pits(const Raster<float>& blocks) {
  Raster<float> kept = blocks;
  blocks.for_each([&](int column, int row) {
    const float own = blocks(column, row);
    int known = 0;
    int as_low = 0;
    blocks.around(column, row, 3, [&](float other) {
      known += other != no_height ? 1 : 0;
      as_low += other < own + 2.5F ? 1 : 0;
    });
    if (7 * as_low < known) kept(column, row) = no_height;
  });
  return kept;
}

/// Gives each cell the lowest within `reach` along both axes.
void erode(Raster<float>& heights, int reach) {
  for (const bool along_rows : {true, false}) {
    const Raster<float> before = heights;
    const int last = (along_rows ? heights.width() : heights.height()) - 1;
    before.for_each([&](int column, int row) {
      const int own = along_rows ? column : row;
      float lowest = no_height;
      for (int other = std::max(own - reach, 0); other <= std::min(own + reach, last); ++other)
        lowest = std::min(lowest, along_rows ? before(other, row) : before(column, other));
      heights(column, row) = lowest;
    });
  }
}

/// With `overhang`, a window may be centred where there are no points, so that whatever goes on past the edge
/// of the survey counts as wide.
Raster<float> opened(const Raster<float>& blocks, int reach, bool overhang) {
  const int pad = overhang ? reach : 0;
  Raster<float> work({}, {blocks.width() + 2 * pad, blocks.height() + 2 * pad}, 1, no_height);
  blocks.for_each([&](int column, int row) { work(column + pad, row + pad) = blocks(column, row); });
  erode(work, reach);
  for (size_t index = 0; index < work.values.size(); ++index) {
    float& height = work.values[index];
    const bool counts = height != no_height && (overhang || blocks.values[index] != no_height);
    height = counts ? -height : no_height;
  }
  erode(work, reach);
  Raster<float> result = blocks;
  result.for_each([&](int column, int row) {
    const float height = work(column + pad, row + pad);
    result(column, row) = height == no_height ? no_height : -height;
  });
  return result;
}

/// What it costs to enter each cell from the west, the south, the east and the north.
using Climbs = Raster<std::array<float, 4>>;
constexpr std::array<std::array<int, 2>, 4> headings{{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}};

Climbs climbs_of(const Raster<float>& heights) {
  Climbs climbs = heights.like(std::array{no_height, no_height, no_height, no_height});
  heights.for_each([&](int column, int row) {
    const float own = heights(column, row);
    if (own == no_height) return;
    for (size_t way = 0; way < headings.size(); ++way) {
      const auto height_at = [&](int ahead) {
        const int x = column + ahead * headings[way][0];
        const int y = row + ahead * headings[way][1];
        return heights.has(x, y) ? heights(x, y) : no_height;
      };
      const float from = height_at(-1);
      if (from == no_height) continue;
      float climb = own - from - free_rise;
      // A slope that goes on both before and after is no step, however steep.
      if (climb > 0) climb -= 1.5F * std::max(0.0F, std::min(from - height_at(-2), height_at(1) - own));
      climbs(column, row)[way] = std::max(climb, 0.0F);
    }
  });
  return climbs;
}

Raster<float> steps_from(const Raster<float>& opening, const Raster<float>& heights, const Climbs& climbs) {
  Raster<float> steps = heights.like(no_height);
  heights.for_each([&](int column, int row) {
    if (heights(column, row) == no_height) return;
    steps(column, row) =
        std::max(0.0F, heights(column, row) - opening(column / relief_block, row / relief_block));
  });
  const int width = steps.width();
  const int count = static_cast<int>(steps.values.size());
  // A climb from outside the raster costs infinity, so only the ends of the array need a check.
  const auto relax = [&](int index, int from, int way) {
    if (from >= 0 && from < count)
      steps.values[index] = std::min(steps.values[index], steps.values[from] + climbs.values[index][way]);
  };
  for (int round = 0; round < sweep_rounds; ++round) {
    for (int index = 0; index < count; ++index) {
      relax(index, index - width, 1);
      relax(index, index - 1, 0);
    }
    for (int index = count - 1; index >= 0; --index) {
      relax(index, index + width, 3);
      relax(index, index + 1, 2);
    }
  }
  std::ranges::replace(steps.values, no_height, 0.0F);
  return steps;
}

Raster<float> near_opening(const Raster<float>& lowest) {
  return opened(without_pits(blocks_of(lowest, 1)), near_window, false);
}

/// The cells that lie between two with points, along a row or a column. The others are outside the survey.
Raster<uint8_t> enclosed(const Raster<float>& heights) {
  Raster<uint8_t> inside = heights.like(uint8_t{0});
  for (const bool along_rows : {true, false}) {
    const int length = along_rows ? heights.width() : heights.height();
    for (int line = 0; line < (along_rows ? heights.height() : heights.width()); ++line) {
      const auto index = [&](int at) {
        return along_rows ? line * length + at : at * heights.width() + line;
      };
      int first = 0;
      int last = length - 1;
      while (first <= last && heights.values[index(first)] == no_height) ++first;
      while (first <= last && heights.values[index(last)] == no_height) --last;
      for (int at = first; at <= last; ++at) inside.values[index(at)] = 1;
    }
  }
  return inside;
}

void measure_gaps(const Raster<float>& heights, Raster<Relief>& relief) {
  const Raster<uint8_t> inside = enclosed(heights);
  // Summed-area tables of the cells inside the survey, and of those among them that are empty.
  Raster<std::array<int, 2>> sums({}, std::array{heights.width() + 1, heights.height() + 1}, 1, {0, 0});
  heights.for_each([&](int x, int y) {
    const std::array<int, 2> own{inside(x, y), heights(x, y) == no_height ? inside(x, y) : 0};
    for (int kind = 0; kind < 2; ++kind)
      sums(x + 1, y + 1)[kind] = own[kind] + sums(x, y + 1)[kind] + sums(x + 1, y)[kind] - sums(x, y)[kind];
  });
  heights.for_each([&](int column, int row) {
    const int left = std::max(column - gaps_window, 0);
    const int bottom = std::max(row - gaps_window, 0);
    const int right = std::min(column + gaps_window + 1, heights.width());
    const int top = std::min(row + gaps_window + 1, heights.height());
    const auto count = [&](int kind) {
      return static_cast<float>(sums(right, top)[kind] - sums(left, top)[kind] - sums(right, bottom)[kind] +
                                sums(left, bottom)[kind]);
    };
    relief(column, row).gaps = count(1) / std::max(count(0), 1.0F);
  });
}

}  // namespace

Raster<Relief> relief_of(const Raster<float>& lowest) {
  // A sparse scan leaves cells empty by chance.
  const Raster<float> covered = with_rim_filled(lowest);
  const Raster<float> heights = with_rim_filled(covered);
  const Climbs climbs = climbs_of(heights);
  const Raster<float> near = steps_from(near_opening(lowest), heights, climbs);
  const Raster<float> far =
      steps_from(opened(without_pits(blocks_of(lowest, 2)), far_window, true), heights, climbs);
  Raster<Relief> relief = lowest.like(Relief());
  for (size_t index = 0; index < relief.values.size(); ++index)
    relief.values[index] = {near.values[index], far.values[index]};
  measure_gaps(covered, relief);
  return relief;
}

Raster<float> near_steps_of(const Raster<float>& lowest) {
  const Raster<float> heights = with_rim_filled(with_rim_filled(lowest));
  return steps_from(near_opening(lowest), heights, climbs_of(heights));
}

}  // namespace kpconv::airborne
