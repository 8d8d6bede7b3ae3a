#pragma once

#include <algorithm>
#include <bit>
#include <tuple>

#include "gpu/runtime.hpp"

namespace kpconv::gpu {

/// How a sum over all rows is shared among groups. It follows from the sizes alone, as the order of the sum
/// so does.
struct RowBlocks {
  /// A column is what one thread reads of a row: a channel or a quad.
  RowBlocks(int row_count, int64_t columns)
      : rows(row_count),
        across(static_cast<int>(
            std::bit_ceil(static_cast<uint64_t>(std::min<int64_t>(columns, block_columns))))),
        slabs(static_cast<int>(divide_up(columns, across))),
        part_rows(static_cast<int>(std::max<int64_t>(divide_up(rows, most_parts),
                                                     int64_t{fewest_strand_rows} * (group_size / across)))),
        parts(std::max(static_cast<int>(divide_up(rows, part_rows)), 1)) {}

  /// Each of a thread's rows makes it visit `visits` rows.
  Groups groups(int64_t visits = 1) const {
    return {.count = int64_t{parts} * slabs,
            .instructions = instructions_per_visit * visits * (part_rows / (group_size / across))};
  }

  /// The kernels' BLOCK_PARAMETERS.
  auto arguments() const { return std::tuple(rows, across, slabs, part_rows, parts); }

  int rows;
  int across;
  int slabs;
  int part_rows;
  int parts;
};

}  // namespace kpconv::gpu
