/// Packs weights, and cuts convolutions and linear layers into tiles for the threads.

#include <algorithm>
#include <numeric>

#include "cpu/convolution/convolution_parts.hpp"
#include "cpu/cpu_backend.hpp"
#include "cpu/tuning.hpp"

namespace kpconv::cpu {
namespace {

/// Tiles of nearly equal size that cover an output.
class Tiling {
 public:
  Tiling(View<float> out, int64_t max_rows, int64_t columns, int threads)
      : out_(out), columns_(columns), groups_(divide_up(out.cols, columns)) {
    int64_t bands = divide_up(out.rows, max_rows);
    if (bands > 1) bands = round_up(bands, threads / std::gcd<int64_t>(threads, groups_));
    rows_ = divide_up(out.rows, bands);
  }

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  int64_t count() const { return divide_up(out_.rows, rows_) * groups_; }

  Tile operator[](int64_t index) const {
    const int64_t row = index / groups_ * rows_;
    const int64_t column = index % groups_ * columns_;
    return {row, std::min(rows_, out_.rows - row), column, std::min(columns_, out_.cols - column)};
  }

 private:
  View<float> out_;
  int64_t columns_;
  int64_t groups_;
  int64_t rows_;
};

Tiling convolution_tiling(const Workspace& work, const Convolution& convolution, View<float> out) {
  const int64_t rows = tile_rows(convolution.geometry.table.cols, convolution.weights->inputs);
  // Each group of columns repeats the aggregation, so there are no more than the threads need.
  const int threads = work.threads.count();
  const int64_t wanted = threads == 1 ? 1 : divide_up(threads, divide_up(out.rows, rows));
  const int64_t groups = std::clamp<int64_t>(out.cols / tuning::narrowest_column_group, 1, wanted);
  const int64_t columns = round_up(divide_up(out.cols, groups), work.features.panel_width);
  // What is still missing comes from shorter tiles.
  const int64_t short_rows = std::max<int64_t>(16, divide_up(out.rows, divide_up(threads, groups)));
  return {out, std::min(rows, short_rows), columns, threads};
}

/// Neighbouring tiles share supports, so a thread takes several in a row where there are plenty.
int64_t tiles_per_chunk(const Workspace& work, const Tiling& tiling) {
  return std::clamp<int64_t>(tiling.count() / (work.threads.count() * int64_t{32}), 1, 32);
}

}  // namespace

PackedWeights CpuBackend::pack_weights(View<const float> weights, int64_t kernel_size) {
  const int64_t inputs = weights.rows / kernel_size;
  const int64_t columns = round_up(weights.cols, work_.features.lanes);
  const int64_t dense_size = dense_kernel_size(work_, kernel_size, inputs);
  PackedWeights packed{work_.allocate<float>(kernel_size + dense_size, inputs * columns), kernel_size, inputs,
                       weights.cols};
  std::fill(packed.data.begin() + kernel_size * packed.data.cols(), packed.data.end(), 0.0F);
  const auto pack_row = [&](const float* from, float* matrix, int64_t gemm_k, int64_t row) {
    for (int64_t first = 0; first < columns; first += work_.features.panel_width) {
      const int64_t width = std::min(work_.features.panel_width, columns - first);
      float* to = matrix + first * gemm_k + row * width;
      std::fill(std::copy_n(from + first, std::min(width, weights.cols - first), to), to + width, 0.0F);
    }
  };
  work_.threads.parallel_for(weights.rows, divide_up(tuning::light_grain * 4, columns), [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      const int64_t k = row / inputs;
      pack_row(weights.row(row), &packed.data(k), inputs, row % inputs);
      if (dense_size == 0) continue;
      pack_row(weights.row(row), &packed.data(kernel_size), inputs * dense_size,
               row % inputs * dense_size + k);
    }
  });
  return packed;
}

void CpuBackend::convolve(const Convolution& convolution, View<float> out) {
  if (out.rows == 0) return;
  const Array<float> counts =
      convolution.count_normalized ? neighbor_counts(work_, convolution) : Array<float>();
  const PreparedSums sums(work_, convolution);
  const ConvolutionJob job = sums.job();
  const Tiling tiling = convolution_tiling(work_, convolution, out);
  const int64_t rows = tiling.rows();
  const int64_t moved =
      convolution.offsets.present() ? moved_width(work_, convolution.geometry.kernel_points) : 0;
  ScratchRoom room(
      work_, tiling.count(),
      {rows, rows * convolution.geometry.table.cols, sums.sums_per_row(), tiling.columns(), rows * moved});
  work_.threads.parallel_for(tiling.count(), tiles_per_chunk(work_, tiling), [&](Chunk chunk) {
    for (int64_t i = chunk.begin; i < chunk.end; ++i)
      work_.features.convolve_tile(job, counts.data(), tiling[i], room.of(chunk.worker), out);
  });
}

void CpuBackend::linear(View<const float> features, const PackedWeights& weights, const Epilogue& epilogue,
                        View<float> out) {
  if (out.rows == 0) return;
  const int64_t columns =
      round_up(std::min(out.cols, tuning::linear_tile_columns), work_.features.panel_width);
  const Tiling tiling(out, tuning::linear_tile_rows, columns, work_.threads.count());
  auto accumulators = work_.allocate<float>(work_.threads.count(),
                                            round_up(tiling.rows() * tiling.columns(), cache_line_floats));
  const int64_t grain = std::max(tiles_per_chunk(work_, tiling),
                                 tuning::min_task_work / (tiling.rows() * columns * weights.inputs));
  work_.threads.parallel_for(tiling.count(), grain, [&](Chunk chunk) {
    for (int64_t i = chunk.begin; i < chunk.end; ++i) {
      work_.features.linear_tile(features, weights, epilogue, tiling[i], &accumulators(chunk.worker), out);
    }
  });
}

}  // namespace kpconv::cpu
