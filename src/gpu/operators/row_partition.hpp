#pragma once

#include <algorithm>
#include <bit>
#include <tuple>

#include "gpu/runtime.hpp"

namespace kpconv::gpu {

/// How a sum over all rows is shared among blocks. It follows from the sizes alone, as the order of the sum
/// so does.
struct RowPartition {
  /// A column is what one thread reads of a row: a channel or a float4.
  RowPartition(int row_count, int64_t columns)
      : rows(row_count),
        across(
            static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::min<int64_t>(columns, part_columns))))),
        column_tiles(static_cast<int>(divide_up(columns, across))),
        part_rows(static_cast<int>(
            std::max<int64_t>(divide_up(rows, max_parts), int64_t{min_thread_rows} * (block_size / across)))),
        parts(std::max(static_cast<int>(divide_up(rows, part_rows)), 1)) {}

  /// Each of a thread's rows makes it visit `visits` rows.
  LaunchConfig config(int64_t visits = 1) const {
    return {.blocks = int64_t{parts} * column_tiles,
            .instructions = instructions_per_visit * visits * (part_rows / (block_size / across))};
  }

  /// The kernels' PARTITION_PARAMETERS.
  auto arguments() const { return std::tuple(rows, across, column_tiles, part_rows, parts); }

  int rows;
  int across;
  int column_tiles;
  int part_rows;
  int parts;
};

}  // namespace kpconv::gpu
