/// Cuts a convolution into tiles for the threads.

#include <algorithm>

#include "cpu/convolution/convolution_parts.hpp"
#include "cpu/convolution/operators.hpp"
#include "cpu/convolution/tiling.hpp"
#include "cpu/tuning.hpp"

namespace kpconv::cpu {
namespace {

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

}  // namespace

void CpuConvolution::convolve(const ConvolveArgs& args) {
  const auto& convolution = args.convolution;
  const View<float> out = args.out.floats();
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

}  // namespace kpconv::cpu
