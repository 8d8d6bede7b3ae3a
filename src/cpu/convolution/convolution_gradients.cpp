/// The gradients of rigid and deformable convolutions, and the regulariser of the latter.
///
/// Over the reversed table, `G_k[j] = Σ_i h_ijk g_i` is a convolution's sum of the result's gradient. It
/// gives both `Σ_k G_k W_kᵀ` for the features and `xᵀ G_k` for the weights, and no two rows write to one
/// place.

#include <algorithm>
#include <numeric>

#include "cpu/convolution/convolution_parts.hpp"
#include "cpu/convolution/operators.hpp"
#include "cpu/tuning.hpp"

namespace kpconv::cpu {
namespace {

/// Steps between the weights of one kernel point and the next, and likewise for inputs and outputs.
struct WeightSteps {
  int64_t kernel_point;
  int64_t input;
  int64_t output;
};

/// Copies `[K][inputs][outputs]` values to rows of `[K * inputs, outputs]`, in squares that stay in the
/// cache.
void arrange_weights(const Workspace& work, const float* from, WeightSteps steps, int64_t inputs,
                     View<float> out) {
  constexpr int64_t side = cache_line_floats;
  const int64_t bands = divide_up(inputs, side);
  const int64_t grain = divide_up(tuning::light_grain * 4, side * out.cols);
  work.threads.parallel_for(out.rows / inputs * bands, grain, [&](Chunk chunk) {
    for (int64_t band = chunk.begin; band < chunk.end; ++band) {
      const int64_t k = band / bands;
      const int64_t first_input = band % bands * side;
      for (int64_t first = 0; first < out.cols; first += side) {
        const int64_t last = std::min(first + side, out.cols);
        for (int64_t input = first_input; input < std::min(first_input + side, inputs); ++input) {
          const float* source = from + k * steps.kernel_point + input * steps.input;
          float* to = out.row(k * inputs + input);
          for (int64_t c = first; c < last; ++c) to[c] = source[c * steps.output];
        }
      }
    }
  });
}

PackedMatrix pack_transposed(const Workspace& work, GemmOps& gemm, View<const float> weights,
                             int64_t kernel_size) {
  const int64_t inputs = weights.rows / kernel_size;
  auto transposed = work.allocate<float>(kernel_size * weights.cols, inputs);
  gemm.transpose({weights, kernel_size, transposed});
  return gemm.pack_weights({transposed, kernel_size});
}

Array<float> divided_by_counts(const Workspace& work, const Convolution& convolution,
                               View<const float> gradient) {
  const Array<float> counts = neighbor_counts(work, convolution);
  auto divided = work.allocate<float>(gradient.rows, gradient.cols);
  work.threads.parallel_for(gradient.rows, tuning::heavy_grain, [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      const float count = counts(row);
      for (int64_t c = 0; c < gradient.cols; ++c) divided(row, c) = gradient(row, c) / count;
    }
  });
  return divided;
}

/// Runs a job's tiles, and writes the weights' gradient if that is wanted.
void run(const Workspace& work, const PreparedSums& sums, const GradientJob& job, View<float> weights) {
  const Convolution& convolution = job.sums.convolution;
  const bool reversed = job.sums.readers != nullptr;
  const int64_t lanes = work.features.lanes;
  const int64_t kernel_size = convolution.geometry.kernel_points.rows;
  const int64_t channels = convolution.features.cols;
  const int64_t columns = job.partner.cols;
  const int64_t matrices = sums.dense() ? 1 : kernel_size;
  const int64_t width = round_up(sums.sums_per_row(), lanes);
  BlockSums blocks(work, job.partner.rows, tuning::block_rows_per_channel * std::min(channels, columns),
                   weights.present() ? matrices * columns * width : 0);

  // Each group of columns repeats the sums, so there are no more than the threads need.
  const int64_t wanted_groups = std::clamp<int64_t>(columns / work.features.panel_width, 1,
                                                    divide_up(work.threads.count(), blocks.count()));
  const int64_t group_columns = round_up(divide_up(columns, wanted_groups), work.features.panel_width);
  const int64_t groups = divide_up(columns, group_columns);

  const int64_t max_rows = tile_rows(reversed ? 1 : convolution.geometry.table.cols, channels);
  const int64_t edges = reversed ? tuning::reversed_piece_edges : max_rows * convolution.geometry.table.cols;
  const int64_t moved =
      convolution.offsets.present() ? moved_width(work, convolution.geometry.kernel_points) : 0;
  ScratchRoom room(work, blocks.count() * groups,
                   {max_rows, edges, sums.sums_per_row(), reversed ? group_columns : job.sums.features.cols,
                    reversed ? edges * moved / moved_parts : max_rows * moved});

  work.threads.parallel_for(blocks.count() * groups, 1, [&](Chunk chunk) {
    const int64_t block = chunk.index / groups;
    const int64_t first_column = chunk.index % groups * group_columns;
    const int64_t tile_columns = std::min(group_columns, columns - first_column);
    float* weight_sums = blocks.of(block);
    for (int64_t k = 0; weight_sums != nullptr && k < matrices; ++k)
      std::fill_n(weight_sums + (k * columns + first_column) * width, tile_columns * width, 0.0F);
    const int64_t first_row = blocks.first_row(block);
    const int64_t rows = blocks.first_row(block + 1) - first_row;
    const int64_t tiles = divide_up(rows, max_rows);
    for (int64_t tile = 0; tile < tiles; ++tile) {
      const int64_t begin = rows * tile / tiles;
      work.features.gradient_tile(
          job, {first_row + begin, rows * (tile + 1) / tiles - begin, first_column, tile_columns},
          room.of(chunk.worker), weight_sums);
    }
  });

  if (!weights.present()) return;
  const int64_t kernel_step = sums.dense() ? 1 : columns * width;
  const int64_t channel_step = sums.dense() ? job.sums.kernel_axes.cols : 1;
  arrange_weights(work, blocks.total(work),
                  {kernel_step, reversed ? width : channel_step, reversed ? channel_step : width},
                  weights.rows / kernel_size, weights);
}

void run_reversed(const Workspace& work, const Convolution& convolution, const Cells& readers,
                  View<const float> gradient, FloatTarget features, View<float> weights) {
  const View<const float> points = convolution.geometry.kernel_points;
  auto negated = work.allocate<float>(points.rows, 3);
  for (int64_t i = 0; i < negated.size(); ++i) negated.data()[i] = -points(i / 3, i % 3);
  Convolution reversed = convolution;
  std::swap(reversed.geometry.queries, reversed.geometry.supports);
  reversed.features = gradient;
  reversed.geometry.kernel_points = negated;

  const PreparedSums sums(work, reversed);
  GradientJob job{sums.job(), convolution.features.floats(), features};
  job.sums.readers = &readers;
  Array<float> moved;
  if (convolution.offsets.present()) {
    moved = work.allocate<float>(convolution.offsets.rows, moved_width(work, points));
    work.threads.parallel_for(moved.rows(), tuning::heavy_grain, [&](Chunk chunk) {
      work.features.move_kernels(points, rows_of(convolution.offsets, chunk.begin, chunk.end),
                                 convolution.geometry.extent, &moved(chunk.begin));
    });
    job.sums.moved = moved;
  }
  run(work, sums, job, weights);
}

}  // namespace

void CpuConvolution::convolve_backward(const ConvolveBackwardArgs& args) {
  const auto& convolution = args.convolution;
  View<const float> gradient = args.gradient.floats();
  const auto& out = args.out;
  Array<float> divided;
  if (convolution.count_normalized) {
    divided = divided_by_counts(work_, convolution, gradient);
    gradient = divided;
  }
  const bool for_features = out.features.values.present() && convolution.geometry.supports.rows > 0;
  const bool for_offsets = out.offsets.present();
  PackedMatrix transposed;
  if (for_features || for_offsets)
    transposed = pack_transposed(work_, gemm_, args.weights, convolution.geometry.kernel_points.rows);
  Convolution layer = convolution;
  layer.weights = &transposed;

  // The weights' gradient comes with either pass, and that of the offsets only with the one over the table.
  const bool over_table = for_offsets || (out.weights.present() && !for_features);
  if (over_table) {
    const PreparedSums sums(work_, layer, for_offsets);
    run(work_, sums, {sums.job(), gradient, {out.offsets}}, out.weights);
  }
  if (for_features)
    run_reversed(work_, layer, *args.readers, gradient, floats_of(out.features),
                 over_table ? View<float>() : out.weights);
}

void CpuConvolution::deformation_loss(const DeformationLossArgs& args) {
  const auto& geometry = args.geometry;
  const FloatTarget offset_gradient = floats_of(args.offset_gradient);
  const View<const int32_t> table = geometry.table;
  const int64_t rows = tile_rows(table.cols, 0);
  const int64_t tiles = divide_up(table.rows, rows);
  auto filled = work_.allocate<int64_t>(tiles);
  work_.threads.parallel_for(table.rows, rows, [&](Chunk chunk) {
    int64_t count = 0;
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      count += std::any_of(table.row(row), table.row(row) + table.cols,
                           [&](int32_t entry) { return is_edge(geometry, row, entry); });
    }
    filled(chunk.index) = count;
  });
  const auto share = [&](int64_t queries) {
    return 1 / static_cast<double>(std::max<int64_t>(queries, 1) * geometry.kernel_points.rows);
  };
  const double shares[2] = {share(std::accumulate(filled.begin(), filled.end(), int64_t{0})),
                            share(table.rows)};

  const RegularizerJob job{geometry,
                           args.offsets,
                           args.repulse_extent,
                           static_cast<float>(2 * args.scale * shares[0]),
                           static_cast<float>(args.scale * shares[1]),
                           offset_gradient};
  ScratchRoom room(work_, tiles,
                   {.rows = rows,
                    .edges = rows * table.cols,
                    .deformed = rows * moved_width(work_, geometry.kernel_points)});
  auto sums = work_.allocate<double>(tiles, 2);
  work_.threads.parallel_for(table.rows, rows, [&](Chunk chunk) {
    work_.features.regularize_tile(job, {chunk.begin, chunk.end - chunk.begin}, room.of(chunk.worker),
                                   &sums(chunk.index));
  });
  for (int term = 0; term < 2; ++term) {
    double sum = 0;
    for (int64_t tile = 0; tile < tiles; ++tile) sum += sums(tile, term);
    args.terms(0, term) = static_cast<float>(sum * shares[term]);
  }
}

}  // namespace kpconv::cpu
