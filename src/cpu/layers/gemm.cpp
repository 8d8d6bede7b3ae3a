/// Packing weights, linear layers, and what their gradients need.

#include <algorithm>
#include <utility>

#include "cpu/convolution/convolution_parts.hpp"
#include "cpu/convolution/fixed_point.hpp"
#include "cpu/convolution/tiling.hpp"
#include "cpu/layers/operators.hpp"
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

/// A tile's features as its weights take them. A thread rounds them once for all the tiles in a band.
class TileRows {
 public:
  TileRows(const Workspace& work, View<const float> features, const PackedMatrix& weights, int64_t rows)
      : work_(work), features_(features), weights_(weights), rows_(rows) {
    if (!weights.fixed_point) return;
    rounded_ = work.allocate<float>(work.threads.count() * rows, weights.inputs / 2 + cache_line_floats);
    bands_ = work.allocate<int64_t>(work.threads.count());
    std::ranges::fill(bands_, -1);
  }

  View<const float> of(const Tile& tile, int64_t worker) {
    const View<const float> own = rows_of(features_, tile.first_row, tile.first_row + tile.rows);
    if (!weights_.fixed_point) return own;
    const View<float> room = rows_of(rounded_.view(), worker * rows_, (worker + 1) * rows_);
    if (std::exchange(bands_(worker), tile.first_row) != tile.first_row)
      work_.features.round_rows(own, FixedPointMatrix(weights_.data.data(), weights_).input_scales, room);
    return room;
  }

 private:
  const Workspace& work_;
  View<const float> features_;
  const PackedMatrix& weights_;
  int64_t rows_;
  Array<float> rounded_;
  Array<int64_t> bands_;  ///< The first row that each thread has rounded.
};

class CpuGemm final : public GemmOps {
 public:
  CpuGemm(const Workspace& work, Precision precision) : work_(work), precision_(precision) {}

  PackedMatrix pack_weights(const PackWeightsArgs& args) override;
  void linear(const LinearArgs& args) override;
  void transpose(const TransposeArgs& args) override;
  void multiply_transposed(const MultiplyTransposedArgs& args) override;

 private:
  const Workspace& work_;
  Precision precision_;
};

PackedMatrix CpuGemm::pack_weights(const PackWeightsArgs& args) {
  const auto& weights = args.weights;
  const auto& kernel_size = args.kernel_size;
  const int64_t inputs = weights.rows / kernel_size;
  if (args.for_inference && precision_ != Precision::standard &&
      suits_fixed_point(work_, inputs, weights.cols))
    return pack_fixed_point(work_, weights, kernel_size);
  const int64_t columns = round_up(weights.cols, work_.features.lanes);
  const int64_t dense_size = dense_kernel_size(work_, kernel_size, inputs);
  PackedMatrix packed{work_.allocate<float>(kernel_size + dense_size, inputs * columns), kernel_size, inputs,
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

void CpuGemm::linear(const LinearArgs& args) {
  const View<const float> features = args.features.floats();
  const View<float> out = args.out.floats();
  if (out.rows == 0) return;
  const int64_t columns =
      round_up(std::min(out.cols, tuning::linear_tile_columns), work_.features.panel_width);
  const Tiling tiling(out, tuning::linear_tile_rows, columns, work_.threads.count());
  auto accumulators = work_.allocate<float>(work_.threads.count(),
                                            round_up(tiling.rows() * tiling.columns(), cache_line_floats));
  const int64_t grain = std::max(tiles_per_chunk(work_, tiling),
                                 tuning::min_task_work / (tiling.rows() * columns * args.weights.inputs));
  TileRows rows(work_, features, args.weights, tiling.rows());
  work_.threads.parallel_for(tiling.count(), grain, [&](Chunk chunk) {
    for (int64_t i = chunk.begin; i < chunk.end; ++i) {
      const Tile tile = tiling[i];
      work_.features.linear_tile(rows.of(tile, chunk.worker), args.weights, args.epilogue, tile,
                                 &accumulators(chunk.worker), out);
    }
  });
}

void CpuGemm::transpose(const TransposeArgs& args) {
  if (args.matrices.rows == 0) return;
  constexpr int64_t side = tuning::transposed_square;
  const int64_t rows = args.matrices.rows / args.count;
  const int64_t cols = args.matrices.cols;
  const int64_t bands = divide_up(cols, side);
  work_.threads.parallel_for(args.count * bands, rows_per_chunk(side * rows), [&](Chunk chunk) {
    for (int64_t band = chunk.begin; band < chunk.end; ++band) {
      const int64_t matrix = band / bands;
      const int64_t first = band % bands * side;
      const View<const float> from = rows_of(args.matrices, matrix * rows, (matrix + 1) * rows);
      const View<float> to = rows_of(args.out, matrix * cols, (matrix + 1) * cols);
      for (int64_t top = 0; top < rows; top += side) {
        for (int64_t c = first; c < std::min(cols, first + side); ++c) {
          for (int64_t row = top; row < std::min(rows, top + side); ++row) to(c, row) = from(row, c);
        }
      }
    }
  });
}

void CpuGemm::multiply_transposed(const MultiplyTransposedArgs& args) {
  const View<const float> a = args.a.floats();
  const View<const float> b = args.b.floats();
  const auto& out = args.out;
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

}  // namespace

std::shared_ptr<GemmOps> make_gemm(const Workspace& work, Precision precision) {
  return std::make_shared<CpuGemm>(work, precision);
}

}  // namespace kpconv::cpu
