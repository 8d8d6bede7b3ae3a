/// Pooling by cell, and the gradients of the operators that pool or copy rows. Each row of a gradient gathers
/// its own terms, so no two threads write to one.

#include <algorithm>
#include <cmath>

#include "cpu/cpu_backend.hpp"
#include "cpu/layers/row_kernels.hpp"

namespace kpconv::cpu {
namespace {

RowLists lists_from(const Cells& cells, int64_t first) {
  return {cells.members.data(), cells.starts.data() + first};
}

/// The cells in a chunk of a loop that visits `channels` values of every member.
int64_t cells_per_chunk(const Cells& cells, int64_t channels) {
  if (cells.count == 0) return 1;
  return rows_per_chunk(channels * (1 + cells.starts(cells.count) / cells.count));
}

}  // namespace

void CpuBackend::pool_cells(const Cells& cells, Reduction reduction, View<const float> features, Target out) {
  work_.threads.parallel_for(cells.count, cells_per_chunk(cells, features.cols), [&](Chunk chunk) {
    work_.row_loops.pool_lists(lists_from(cells, chunk.begin), reduction, features,
                               rows_of(out, chunk.begin, chunk.end));
  });
}

void CpuBackend::pool_cells_backward(const Cells& cells, View<const int32_t> cell_of_rows,
                                     Reduction reduction, View<const float> features,
                                     View<const float> gradient, Target out) {
  Array<int32_t> winners;
  if (reduction == Reduction::max) {
    winners = work_.allocate<int32_t>(cells.count, features.cols);
    work_.threads.parallel_for(cells.count, cells_per_chunk(cells, features.cols), [&](Chunk chunk) {
      for (int64_t cell = chunk.begin; cell < chunk.end; ++cell) {
        work_.row_loops.find_winners(features, cells.members.data() + cells.starts(cell),
                                     cells.starts(cell + 1) - cells.starts(cell), -INFINITY, &winners(cell));
      }
    });
  }
  const int32_t* starts = reduction == Reduction::mean ? cells.starts.data() : nullptr;
  work_.threads.parallel_for(out.values.rows, rows_per_chunk(out.values.cols), [&](Chunk chunk) {
    work_.row_loops.spread_cells(rows_of(cell_of_rows, chunk.begin, chunk.end), chunk.begin, starts, winners,
                                 gradient, rows_of(out, chunk.begin, chunk.end));
  });
}

void CpuBackend::max_pool_backward(View<const float> features, View<const int32_t> table,
                                   const Cells& readers, Padding padding, View<const float> gradient,
                                   Target out) {
  auto winners = work_.allocate<int32_t>(table.rows, features.cols);
  auto scratch = work_.allocate<int32_t>(work_.threads.count(), table.cols + cache_line_floats);
  work_.threads.parallel_for(table.rows, rows_per_chunk(features.cols * table.cols / 4), [&](Chunk chunk) {
    int32_t* neighbors = &scratch(chunk.worker);
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      int64_t count = 0;
      for (int64_t i = 0; i < table.cols; ++i) {
        const int32_t entry = table(row, i);
        neighbors[count] = entry;
        count += static_cast<uint32_t>(entry) < features.rows;
      }
      const float floor = padding == Padding::zero && count < table.cols ? 0 : -INFINITY;
      work_.row_loops.find_winners(features, neighbors, count, floor, &winners(row));
    }
  });
  work_.threads.parallel_for(readers.count, cells_per_chunk(readers, features.cols), [&](Chunk chunk) {
    work_.row_loops.collect_winnings(lists_from(readers, chunk.begin), chunk.begin, winners, gradient,
                                     rows_of(out, chunk.begin, chunk.end));
  });
}

void CpuBackend::global_average_backward(View<const float> gradient, CloudStarts starts, Target out) {
  auto shares = work_.allocate<float>(work_.threads.count(), gradient.cols + cache_line_floats);
  work_.threads.parallel_for(out.values.rows, rows_per_chunk(gradient.cols), [&](Chunk chunk) {
    float* share = &shares(chunk.worker);
    for (int64_t row = chunk.begin; row < chunk.end;) {
      const int64_t cloud = std::ranges::upper_bound(starts, row) - starts.begin() - 1;
      const auto size = static_cast<float>(starts[cloud + 1] - starts[cloud]);
      for (int64_t c = 0; c < gradient.cols; ++c) share[c] = gradient(cloud, c) / size;
      const int64_t end = std::min(chunk.end, starts[cloud + 1]);
      work_.row_loops.copy_rows({share, end - row, gradient.cols, /*row_stride=*/0}, rows_of(out, row, end));
      row = end;
    }
  });
}

void CpuBackend::copy_columns(View<const float> from, int64_t first_column, Target out) {
  work_.threads.parallel_for(from.rows, rows_per_chunk(out.values.cols), [&](Chunk chunk) {
    work_.row_loops.copy_rows(
        {&from(chunk.begin, first_column), chunk.end - chunk.begin, out.values.cols, from.stride},
        rows_of(out, chunk.begin, chunk.end));
  });
}

}  // namespace kpconv::cpu
