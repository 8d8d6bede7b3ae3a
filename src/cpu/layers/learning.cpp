/// What only training needs: the gradient of a GEMM, the loss, and the optimiser's step.

#include <algorithm>
#include <numeric>

#include "cpu/cpu_backend.hpp"
#include "cpu/layers/row_kernels.hpp"

namespace kpconv::cpu {
namespace {

/// The columns of tile number `tile`.
template <class T>
View<T> tile_columns(View<T> matrix, int64_t tile) {
  const int64_t first = tile * tuning::transposed_tile;
  return {matrix.data + first, matrix.rows, std::min(tuning::transposed_tile, matrix.cols - first),
          matrix.stride};
}

}  // namespace

void CpuBackend::transpose(View<const float> matrices, int64_t count, View<float> out) {
  if (matrices.rows == 0) return;
  constexpr int64_t side = tuning::transposed_square;
  const int64_t rows = matrices.rows / count;
  const int64_t cols = matrices.cols;
  const int64_t bands = divide_up(cols, side);
  work_.threads.parallel_for(count * bands, rows_per_chunk(side * rows), [&](Chunk chunk) {
    for (int64_t band = chunk.begin; band < chunk.end; ++band) {
      const int64_t matrix = band / bands;
      const int64_t first = band % bands * side;
      const View<const float> from = rows_of(matrices, matrix * rows, (matrix + 1) * rows);
      const View<float> to = rows_of(out, matrix * cols, (matrix + 1) * cols);
      for (int64_t top = 0; top < rows; top += side) {
        for (int64_t c = first; c < std::min(cols, first + side); ++c) {
          for (int64_t row = top; row < std::min(rows, top + side); ++row) to(c, row) = from(row, c);
        }
      }
    }
  });
}

void CpuBackend::multiply_transposed(View<const float> a, View<const float> b, View<float> out) {
  if (a.rows == 0) {
    for (int64_t row = 0; row < out.rows; ++row) std::fill_n(out.row(row), out.cols, 0.0F);
    return;
  }
  // A small result has too few tiles for the threads, so blocks of rows are summed apart as well.
  constexpr int64_t side = tuning::transposed_tile;
  const int64_t across = divide_up(b.cols, side);
  const int64_t tiles = divide_up(a.cols, side) * across;
  const int64_t gemm_k =
      round_up(std::max({tuning::min_transposed_rows, tuning::min_task_work / (a.cols * b.cols),
                         divide_up(a.rows, divide_up(tuning::max_sum_blocks, tiles))}),
               tuning::transposed_step);
  const int64_t blocks = divide_up(a.rows, gemm_k);
  auto later_blocks = work_.allocate<float>((blocks - 1) * out.rows, out.cols);
  const auto sums_of = [&](int64_t block) {
    return block == 0 ? out : rows_of(later_blocks.view(), (block - 1) * out.rows, block * out.rows);
  };
  work_.threads.parallel_for(blocks * tiles, 1, [&](Chunk task) {
    const int64_t block = task.index / tiles;
    const int64_t down = task.index % tiles / across;
    const int64_t right = task.index % across;
    const int64_t end = std::min(a.rows, (block + 1) * gemm_k);
    const View<float> band = rows_of(sums_of(block), down * side, std::min(out.rows, (down + 1) * side));
    work_.row_loops.multiply_transposed(tile_columns(rows_of(a, block * gemm_k, end), down),
                                        tile_columns(rows_of(b, block * gemm_k, end), right),
                                        tile_columns(band, right));
  });
  if (blocks == 1) return;
  work_.threads.parallel_for(out.rows, rows_per_chunk(blocks * out.cols / 4), [&](Chunk chunk) {
    for (int64_t block = 1; block < blocks; ++block) {
      work_.row_loops.copy_rows(rows_of(sums_of(block), chunk.begin, chunk.end),
                                {rows_of(out, chunk.begin, chunk.end), true});
    }
  });
}

void CpuBackend::cross_entropy(View<const float> logits, View<const int32_t> labels,
                               View<const float> class_weights, View<float> loss, View<float> gradient) {
  const int64_t grain = round_up(rows_per_chunk(logits.cols), tuning::loss_rows);
  auto scratch = work_.allocate<float>(work_.threads.count(), logits.cols * tuning::loss_rows);
  auto losses = work_.allocate<double>(divide_up(logits.rows, grain));
  work_.threads.parallel_for(logits.rows, grain, [&](Chunk chunk) {
    double sum = 0;
    for (int64_t begin = chunk.begin; begin < chunk.end; begin += tuning::loss_rows) {
      const int64_t end = std::min(chunk.end, begin + tuning::loss_rows);
      sum += work_.row_loops.cross_entropy(rows_of(logits, begin, end), rows_of(labels, begin, end),
                                           class_weights.data, &scratch(chunk.worker),
                                           gradient.present() ? rows_of(gradient, begin, end) : gradient);
    }
    losses(chunk.index) = sum;
  });
  loss(0) = static_cast<float>(std::accumulate(losses.begin(), losses.end(), 0.0));
}

void CpuBackend::adam_step(const AdamStep& step, View<const float> gradient, View<float> first_moment,
                           View<float> second_moment, View<float> values) {
  work_.threads.parallel_for(values.rows * values.cols, tuning::light_grain, [&](Chunk chunk) {
    work_.row_loops.adam_step(step, chunk.end - chunk.begin, gradient.data + chunk.begin,
                              first_moment.data + chunk.begin, second_moment.data + chunk.begin,
                              values.data + chunk.begin);
  });
}

}  // namespace kpconv::cpu
