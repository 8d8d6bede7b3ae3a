/// Pooling by cell, and the gradients of the operators that pool or copy rows. Each row of a gradient gathers
/// its own terms, so no two threads write to one.

#include <algorithm>
#include <cmath>

#include "cpu/layers/operators.hpp"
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

class CpuPooling final : public PoolingOps {
 public:
  explicit CpuPooling(const Workspace& work) : work_(work) {}

  void max_pool(const MaxPoolArgs& args) override;
  void max_pool_backward(const MaxPoolBackwardArgs& args) override;
  void pool_cells(const PoolCellsArgs& args) override;
  void pool_cells_backward(const PoolCellsBackwardArgs& args) override;
  void global_average(const GlobalAverageArgs& args) override;
  void global_average_backward(const GlobalAverageBackwardArgs& args) override;

 private:
  const Workspace& work_;
};

void CpuPooling::pool_cells(const PoolCellsArgs& args) {
  const View<const float> features = args.features.floats();
  const FloatTarget out = floats_of(args.out);
  work_.threads.parallel_for(args.cells.count, cells_per_chunk(args.cells, features.cols), [&](Chunk chunk) {
    work_.row_loops.pool_lists(lists_from(args.cells, chunk.begin), args.reduction, features,
                               rows_of(out, chunk.begin, chunk.end));
  });
}

void CpuPooling::pool_cells_backward(const PoolCellsBackwardArgs& args) {
  const auto& cells = args.cells;
  const View<const float> features = args.features.floats();
  const View<const float> gradient = args.gradient.floats();
  const FloatTarget out = floats_of(args.out);
  Array<int32_t> winners;
  if (args.reduction == Reduction::max) {
    winners = work_.allocate<int32_t>(cells.count, features.cols);
    work_.threads.parallel_for(cells.count, cells_per_chunk(cells, features.cols), [&](Chunk chunk) {
      for (int64_t cell = chunk.begin; cell < chunk.end; ++cell) {
        work_.row_loops.find_winners(features, cells.members.data() + cells.starts(cell),
                                     cells.starts(cell + 1) - cells.starts(cell), -INFINITY, &winners(cell));
      }
    });
  }
  const int32_t* starts = args.reduction == Reduction::mean ? cells.starts.data() : nullptr;
  work_.threads.parallel_for(out.values.rows, rows_per_chunk(out.values.cols), [&](Chunk chunk) {
    work_.row_loops.spread_cells(rows_of(args.cell_of_rows, chunk.begin, chunk.end), chunk.begin, starts,
                                 winners, gradient, rows_of(out, chunk.begin, chunk.end));
  });
}

void CpuPooling::max_pool_backward(const MaxPoolBackwardArgs& args) {
  const View<const float> features = args.features.floats();
  const auto& table = args.table;
  const View<const float> gradient = args.gradient.floats();
  const FloatTarget out = floats_of(args.out);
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
      const float floor = args.padding == Padding::zero && count < table.cols ? 0 : -INFINITY;
      work_.row_loops.find_winners(features, neighbors, count, floor, &winners(row));
    }
  });
  work_.threads.parallel_for(
      args.readers.count, cells_per_chunk(args.readers, features.cols), [&](Chunk chunk) {
        work_.row_loops.collect_winnings(lists_from(args.readers, chunk.begin), chunk.begin, winners,
                                         gradient, rows_of(out, chunk.begin, chunk.end));
      });
}

void CpuPooling::global_average_backward(const GlobalAverageBackwardArgs& args) {
  const View<const float> gradient = args.gradient.floats();
  const auto& starts = args.starts;
  const FloatTarget out = floats_of(args.out);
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

void CpuPooling::max_pool(const MaxPoolArgs& args) {
  const View<const float> features = args.features.floats();
  const View<float> out = args.out.floats();
  auto neighbors = work_.allocate<int32_t>(work_.threads.count(), args.table.cols + 2 * vector_slack);
  work_.threads.parallel_for(out.rows, grain_for(out.cols * args.table.cols / 4), [&](Chunk chunk) {
    work_.row_loops.max_pool(features, rows_of(args.table, chunk.begin, chunk.end), args.padding,
                             &neighbors(chunk.worker), rows_of(out, chunk.begin, chunk.end));
  });
}

void CpuPooling::global_average(const GlobalAverageArgs& args) {
  const View<const float> features = args.features.floats();
  const View<float> out = args.out.floats();
  // Fixed blocks of rows are summed apart and then joined, so that the order does not depend on the threads.
  const int64_t grain = grain_for(features.cols);
  work_.threads.parallel_for(out.rows, 1, [&](Chunk cloud) {
    const View<const float> own = rows_of(features, args.starts[cloud.begin], args.starts[cloud.end]);
    auto sums = work_.allocate<double>(divide_up(own.rows, grain), own.cols);
    work_.threads.parallel_for(own.rows, grain, [&](Chunk chunk) {
      double* sum = &sums(chunk.index);
      std::fill_n(sum, own.cols, 0.0);
      for (int64_t row = chunk.begin; row < chunk.end; ++row) {
        for (int64_t c = 0; c < own.cols; ++c) sum[c] += own(row, c);
      }
    });
    for (int64_t c = 0; c < own.cols; ++c) {
      double total = 0;
      for (int64_t block = 0; block < sums.rows(); ++block) total += sums(block, c);
      out(cloud.index, c) = static_cast<float>(total / static_cast<double>(std::max<int64_t>(own.rows, 1)));
    }
  });
}

}  // namespace

std::shared_ptr<PoolingOps> make_pooling(const Workspace& work) { return std::make_shared<CpuPooling>(work); }

}  // namespace kpconv::cpu
