/// Shares the rows of KPConvD and KPConvX among the threads.

#include <algorithm>

#include "cpu/convolution/convolution_parts.hpp"
#include "cpu/convolution/depthwise_kernels.hpp"
#include "cpu/convolution/operators.hpp"
#include "cpu/tuning.hpp"

namespace kpconv::cpu {
namespace {

/// A layer's job, with the arrays that it points to and each worker's scratch.
class PreparedLayer {
 public:
  PreparedLayer(const Workspace& work, const Depthwise& layer, const ClosestLinks& links,
                View<const float> gradient = {})
      : job_{links,
             padded_rows(work, layer.features.floats(), work.features.lanes, features_),
             padded_rows(work, layer.weights, work.features.lanes, weights_),
             padded_rows(work, gradient, work.features.lanes, gradient_),
             layer.weights.cols,
             layer.attention,
             layer.attention.cols / layer.weights.rows} {
    const int64_t lanes = work.features.lanes;
    const int64_t width = job_.weights.cols;
    const int64_t max_links = std::max(layer.geometry.table.cols, tuning::depthwise_piece_links);
    rows_ = work.allocate<float>(work.threads.count(), round_up(width, 2 * cache_line_floats));
    gates_ = work.allocate<float>(work.threads.count(),
                                  round_up(max_links * job_.groups + lanes, 2 * cache_line_floats));
    if (job_.groups == 0) return;
    groups_ = work.allocate<int32_t>(2, width);
    const auto group = [&](int64_t c) {
      return std::min(c, job_.channels - 1) / (job_.channels / job_.groups);
    };
    for (int64_t c = 0; c < width; ++c) {
      if (c % lanes == 0) groups_(0, c / lanes) = static_cast<int32_t>(group(c));
      groups_(1, c) = static_cast<int32_t>(group(c) - groups_(0, c / lanes));
    }
    job_.group_of = &groups_(0);
    job_.group_lane = &groups_(1);
  }

  const DepthwiseJob& job() const { return job_; }
  DepthwiseScratch scratch(int worker) { return {&gates_(worker), &rows_(worker)}; }

 private:
  Array<float> features_;
  Array<float> weights_;
  Array<float> gradient_;
  Array<int32_t> groups_;
  Array<float> gates_;
  Array<float> rows_;
  DepthwiseJob job_;
};

}  // namespace

ClosestLinks CpuConvolution::link_closest(const KernelGeometry& geometry) {
  const View<const int32_t> table = geometry.table;
  const int64_t width = link_row_width(table.cols);
  // The spare rows let a vector be read from anywhere in the last.
  ClosestLinks links{work_.allocate<int32_t>(table.rows + divide_up(work_.features.lanes, width), width),
                     work_.allocate<float>(table.rows, table.cols)};
  const int64_t rows = tile_rows(table.cols, 0);
  ScratchRoom room(work_, divide_up(table.rows, rows), {.rows = rows, .edges = rows * table.cols});
  work_.threads.parallel_for(table.rows, rows, [&](Chunk chunk) {
    work_.features.depthwise.link_tile(geometry, {chunk.begin, chunk.end - chunk.begin},
                                       room.of(chunk.worker), links);
  });
  return links;
}

void CpuConvolution::convolve_depthwise(const ConvolveDepthwiseArgs& args) {
  const View<float> out = args.out.floats();
  PreparedLayer prepared(work_, args.layer, args.links);
  const Epilogue epilogue{.bias = args.layer.bias, .negative_slope = args.layer.negative_slope};
  work_.threads.parallel_for(out.rows, tuning::narrow_tile_rows, [&](Chunk chunk) {
    work_.features.depthwise.convolve_rows(prepared.job(), epilogue, chunk.begin, chunk.end,
                                           prepared.scratch(chunk.worker), out);
  });
}

void CpuConvolution::convolve_depthwise_backward(const ConvolveDepthwiseBackwardArgs& args) {
  const View<const float> gradient = args.gradient.floats();
  const auto& out = args.out;
  const DepthwiseKernels& kernels = work_.features.depthwise;
  PreparedLayer prepared(work_, args.layer, args.links, gradient);
  const DepthwiseJob& job = prepared.job();
  work_.threads.parallel_for(out.features.values.rows, tuning::narrow_tile_rows, [&](Chunk chunk) {
    kernels.reversed_rows(job, *args.readers, chunk.begin, chunk.end, prepared.scratch(chunk.worker),
                          floats_of(out.features));
  });
  if (!out.weights.present() && !out.attention.present()) return;

  const int64_t size = out.weights.rows * job.weights.cols;
  BlockSums blocks(work_, gradient.rows, 0, size);
  work_.threads.parallel_for(blocks.count(), 1, [&](Chunk chunk) {
    std::fill_n(blocks.of(chunk.index), size, 0.0F);
    kernels.gradient_rows(job, blocks.first_row(chunk.index), blocks.first_row(chunk.index + 1),
                          prepared.scratch(chunk.worker), blocks.of(chunk.index), out.attention);
  });
  const float* total = blocks.total(work_);
  for (int64_t k = 0; k < out.weights.rows; ++k)
    std::copy_n(total + k * job.weights.cols, out.weights.cols, out.weights.row(k));
}

}  // namespace kpconv::cpu
