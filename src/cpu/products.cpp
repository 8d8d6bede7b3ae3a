/// Packs weights, and cuts convolutions and linear layers into tiles for the threads.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cpu/algorithms.hpp"
#include "cpu/feature_kernels.hpp"
#include "cpu/tuning.hpp"

namespace kpconv::cpu {
namespace {

/// Tiles of nearly equal size that cover an output.
class Tiling {
 public:
  Tiling(View<float> out, int64_t most_rows, int64_t columns, int threads)
      : out_(out), columns_(columns), groups_(divide_up(out.cols, columns)) {
    int64_t bands = divide_up(out.rows, most_rows);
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
  const bool wide = convolution.weights->inputs >= tuning::wide_tile_channels;
  const int64_t rows =
      std::clamp<int64_t>(tuning::most_tile_edges / std::max<int64_t>(convolution.table.cols, 1), 1,
                          wide ? tuning::wide_tile_rows : tuning::narrow_tile_rows);
  // Each group of columns repeats the aggregation, so there are no more than the threads need.
  const int threads = work.threads.count();
  const int64_t wanted = threads == 1 ? 1 : divide_up(threads, divide_up(out.rows, rows));
  const int64_t groups = std::clamp<int64_t>(out.cols / tuning::narrowest_column_group, 1, wanted);
  const int64_t columns = round_up(divide_up(out.cols, groups), work.features.panel_width);
  // What is still missing comes from shorter tiles.
  const int64_t short_rows = std::max<int64_t>(16, divide_up(out.rows, divide_up(threads, groups)));
  return {out, std::min(rows, short_rows), columns, threads};
}

/// The features with rows that the kernels can read in whole steps.
View<const float> padded_features(const Workspace& work, View<const float> features, Array<float>& copy) {
  const int64_t width = round_up(features.cols, work.features.feature_step(features.cols));
  if (width == features.cols) return features;
  copy = work.allocate<float>(features.rows, width);
  work.threads.parallel_for(features.rows, tuning::light_grain, [&](Chunk chunk) {
    std::fill_n(&copy(chunk.begin), (chunk.end - chunk.begin) * width, 0.0F);
    for (int64_t c = 0; c < features.cols; ++c) {
      for (int64_t row = chunk.begin; row < chunk.end; ++row) copy(row, c) = features(row, c);
    }
  });
  return copy;
}

Array<uint8_t> positive_rows(const Workspace& work, View<const float> features) {
  auto positive = work.allocate<uint8_t>(features.rows);
  work.threads.parallel_for(features.rows, tuning::heavy_grain, [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      positive(row) = std::accumulate(features.row(row), features.row(row) + features.cols, 0.0F) > 0;
    }
  });
  return positive;
}

/// Neighbouring tiles share supports, so a thread takes several in a row where there are plenty.
int64_t tiles_per_chunk(const Workspace& work, const Tiling& tiling) {
  return std::clamp<int64_t>(tiling.count() / (work.threads.count() * int64_t{32}), 1, 32);
}

/// The kernel points rounded up to whole vectors, or 0 where there are too many inputs for the dense way.
int64_t dense_kernel_size(const Workspace& work, int64_t kernel_size, int64_t inputs) {
  return inputs <= tuning::most_dense_inputs ? round_up(kernel_size, work.features.lanes) : 0;
}

/// Empty unless the convolution goes the dense way.
Array<float> dense_kernel_axes(const Workspace& work, const Convolution& convolution) {
  const View<const float> points = convolution.kernel_points;
  const int64_t size = dense_kernel_size(work, points.rows, convolution.features.cols);
  if (size == 0 || convolution.influence != Influence::linear || convolution.aggregation != Aggregation::sum)
    return {};
  auto axes = work.allocate<float>(3, size);
  for (int axis = 0; axis < 3; ++axis) {
    for (int64_t k = 0; k < size; ++k) axes(axis, k) = k < points.rows ? points(k, axis) : INFINITY;
  }
  return axes;
}

}  // namespace

PackedWeights pack_weights(const Workspace& work, View<const float> weights, int64_t kernel_size) {
  const int64_t inputs = weights.rows / kernel_size;
  const int64_t columns = round_up(weights.cols, work.features.lanes);
  const int64_t dense_size = dense_kernel_size(work, kernel_size, inputs);
  PackedWeights packed{work.allocate<float>(kernel_size + dense_size, inputs * columns), kernel_size, inputs,
                       weights.cols};
  std::fill(packed.data.begin() + kernel_size * packed.data.cols(), packed.data.end(), 0.0F);
  const auto pack_row = [&](const float* from, float* matrix, int64_t depth, int64_t row) {
    for (int64_t first = 0; first < columns; first += work.features.panel_width) {
      const int64_t width = std::min(work.features.panel_width, columns - first);
      float* to = matrix + first * depth + row * width;
      std::fill(std::copy_n(from + first, std::min(width, weights.cols - first), to), to + width, 0.0F);
    }
  };
  work.threads.parallel_for(weights.rows, divide_up(tuning::light_grain * 4, columns), [&](Chunk chunk) {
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

void convolve(const Workspace& work, const Convolution& convolution, View<float> out) {
  if (out.rows == 0) return;
  Array<float> copy;
  const Array<uint8_t> counted =
      convolution.count_normalized ? positive_rows(work, convolution.features) : Array<uint8_t>();
  const Array<float> kernel_axes = dense_kernel_axes(work, convolution);
  const bool dense = kernel_axes.size() != 0;
  const ConvolutionJob job{convolution,
                           dense ? convolution.features : padded_features(work, convolution.features, copy),
                           kernel_axes, counted.data(), out};
  const int64_t sums_per_row = job.features.cols * (dense ? kernel_axes.cols() : 1);
  const Tiling tiling = convolution_tiling(work, convolution, out);

  using Scratch = ConvolutionScratch;
  const int64_t workers = std::min<int64_t>(work.threads.count(), tiling.count());
  const int64_t edges =
      round_up(tiling.rows() * convolution.table.cols + 2 * vector_slack, cache_line_floats);
  auto floats = work.allocate<float>(workers * Scratch::float_rows, edges);
  auto ints = work.allocate<int32_t>(workers * Scratch::int_rows, edges);
  auto sums = work.allocate<float>(workers, round_up(tiling.rows() * sums_per_row, cache_line_floats));
  auto products =
      work.allocate<float>(workers, round_up(tiling.rows() * tiling.columns(), cache_line_floats));

  work.threads.parallel_for(tiling.count(), tiles_per_chunk(work, tiling), [&](Chunk chunk) {
    const int64_t worker = chunk.worker;
    const Scratch scratch{{&floats(worker * Scratch::float_rows), Scratch::float_rows, edges},
                          {&ints(worker * Scratch::int_rows), Scratch::int_rows, edges},
                          &sums(worker),
                          &products(worker)};
    for (int64_t i = chunk.begin; i < chunk.end; ++i) work.features.convolve_tile(job, tiling[i], scratch);
  });
}

void linear(const Workspace& work, View<const float> features, const PackedWeights& weights,
            const Epilogue& epilogue, View<float> out) {
  if (out.rows == 0) return;
  const int64_t columns =
      round_up(std::min(out.cols, tuning::linear_tile_columns), work.features.panel_width);
  const Tiling tiling(out, tuning::linear_tile_rows, columns, work.threads.count());
  auto products = work.allocate<float>(work.threads.count(),
                                       round_up(tiling.rows() * tiling.columns(), cache_line_floats));
  const int64_t grain = std::max(tiles_per_chunk(work, tiling),
                                 tuning::least_task_work / (tiling.rows() * columns * weights.inputs));
  work.threads.parallel_for(tiling.count(), grain, [&](Chunk chunk) {
    for (int64_t i = chunk.begin; i < chunk.end; ++i) {
      work.features.linear_tile(features, weights, epilogue, tiling[i], &products(chunk.worker), out);
    }
  });
}

}  // namespace kpconv::cpu
