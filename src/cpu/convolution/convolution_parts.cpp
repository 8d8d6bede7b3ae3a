#include "cpu/convolution/convolution_parts.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "cpu/geometry/geometry_kernels.hpp"
#include "cpu/tuning.hpp"

namespace kpconv::cpu {

View<const float> padded_rows(const Workspace& work, View<const float> rows, int64_t step,
                              Array<float>& copy) {
  const int64_t width = round_up(rows.cols, step);
  if (width == rows.cols) return rows;
  copy = work.allocate<float>(rows.rows, width);
  work.threads.parallel_for(rows.rows, tuning::heavy_grain, [&](Chunk chunk) {
    std::fill_n(&copy(chunk.begin), (chunk.end - chunk.begin) * width, 0.0F);
    for (int64_t c = 0; c < rows.cols; ++c) {
      for (int64_t row = chunk.begin; row < chunk.end; ++row) copy(row, c) = rows(row, c);
    }
  });
  return copy;
}

bool is_edge(const KernelGeometry& geometry, int64_t query, int32_t entry) {
  if (entry < 0 || entry >= geometry.supports.rows) return false;
  const float* from = geometry.queries.row(query);
  const float* to = geometry.supports.row(entry);
  const float dx = to[0] - from[0];
  const float dy = to[1] - from[1];
  const float dz = to[2] - from[2];
  return std::isfinite(dx * dx + dy * dy + dz * dz);
}

Array<float> neighbor_counts(const Workspace& work, const Convolution& convolution) {
  const View<const float> features = convolution.features.floats();
  auto positive = work.allocate<uint8_t>(features.rows);
  work.threads.parallel_for(features.rows, tuning::heavy_grain, [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      positive(row) = std::accumulate(features.row(row), features.row(row) + features.cols, 0.0F) > 0;
    }
  });
  const KernelGeometry& geometry = convolution.geometry;
  auto counts = work.allocate<float>(geometry.table.rows);
  work.threads.parallel_for(counts.rows(), tuning::heavy_grain, [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      int64_t count = 0;
      for (const int32_t entry : std::span(geometry.table.row(row), geometry.table.cols)) {
        if (is_edge(geometry, row, entry)) count += positive(entry);
      }
      counts(row) = static_cast<float>(std::max<int64_t>(count, 1));
    }
  });
  return counts;
}

int64_t dense_kernel_size(const Workspace& work, int64_t kernel_size, int64_t inputs) {
  return inputs <= tuning::max_dense_inputs ? round_up(kernel_size, work.features.lanes) : 0;
}

PreparedSums::PreparedSums(const Workspace& work, const Convolution& convolution, bool whole_vectors)
    : convolution_(convolution), features_(convolution.features.floats()) {
  const View<const float> points = convolution.geometry.kernel_points;
  const int64_t size = dense_kernel_size(work, points.rows, features_.cols);
  if (size == 0 || convolution.geometry.influence != Influence::linear ||
      convolution.aggregation != Aggregation::sum || convolution.offsets.present()) {
    const int64_t step = whole_vectors ? work.features.lanes : work.features.feature_step(features_.cols);
    features_ = padded_rows(work, features_, step, copy_);
    return;
  }
  kernel_axes_ = work.allocate<float>(3, size);
  for (int axis = 0; axis < 3; ++axis) {
    for (int64_t k = 0; k < size; ++k) kernel_axes_(axis, k) = k < points.rows ? points(k, axis) : INFINITY;
  }
}

int64_t tile_rows(int64_t table_width, int64_t channels) {
  const bool wide = channels >= tuning::wide_tile_channels;
  return std::clamp<int64_t>(tuning::max_tile_edges / std::max<int64_t>(table_width, 1), 1,
                             wide ? tuning::wide_tile_rows : tuning::narrow_tile_rows);
}

int64_t moved_width(const Workspace& work, View<const float> kernel_points) {
  return moved_parts * round_up(kernel_points.rows, work.features.lanes);
}

ScratchRoom::ScratchRoom(const Workspace& work, int64_t tasks, const Sizes& sizes) {
  const int64_t workers = std::min<int64_t>(work.threads.count(), tasks);
  const int64_t lanes = work.features.lanes;
  const auto lines = [](int64_t size) { return round_up(size, cache_line_floats); };
  // A query's edges may be filled up to whole vectors. An odd number of lines keeps rows off each other's
  // cache sets.
  const int64_t edges = lines(sizes.edges + sizes.rows * lanes + 2 * vector_slack) | cache_line_floats;
  floats_ = work.allocate<float>(workers * ConvolutionScratch::float_rows, edges);
  ints_ = work.allocate<int32_t>(workers * ConvolutionScratch::int_rows, edges);
  sums_ = work.allocate<float>(workers, lines(sizes.rows * sizes.sums_per_row + lanes));
  accumulators_ =
      work.allocate<float>(workers, lines(sizes.rows * round_up(sizes.accumulators_per_row, lanes) + 1));
  deformed_ = work.allocate<float>(workers, lines(sizes.deformed + 1));
}

ConvolutionScratch ScratchRoom::of(int64_t worker) {
  using Scratch = ConvolutionScratch;
  return {{&floats_(worker * Scratch::float_rows), Scratch::float_rows, floats_.cols()},
          {&ints_(worker * Scratch::int_rows), Scratch::int_rows, ints_.cols()},
          &sums_(worker),
          &accumulators_(worker),
          &deformed_(worker)};
}

BlockSums::BlockSums(const Workspace& work, int64_t rows, int64_t min_rows, int64_t size)
    : rows_(rows), size_(size) {
  const int64_t length = std::max(min_rows, tuning::min_block_rows);
  const int64_t wanted =
      std::max(rows / length, std::min(tuning::few_blocks, rows * tuning::few_blocks / length));
  const int64_t maximum =
      std::min({wanted, tuning::max_blocks, tuning::max_block_floats / std::max<int64_t>(size, 1)});
  // A power of two divides evenly among the usual numbers of threads.
  count_ = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(maximum, 1))));
  copies_ = work.allocate<float>(count_, round_up(size, cache_line_floats));
}

const float* BlockSums::total(const Workspace& work) {
  float* first = copies_.data();
  const int64_t grain = std::max(tuning::heavy_grain, tuning::light_grain * 8 / count_);
  work.threads.parallel_for(count_ > 1 ? size_ : 0, grain, [&](Chunk chunk) {
    for (int64_t block = 1; block < count_; ++block) {
      const float* other = &copies_(block);
      for (int64_t i = chunk.begin; i < chunk.end; ++i) first[i] += other[i];
    }
  });
  return first;
}

}  // namespace kpconv::cpu
