#pragma once

#include "cpu/workspace.hpp"

namespace kpconv::cpu {

/// Each method is defined beside its algorithm, and described in `Backend`.
class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const Threads& threads);

  const std::shared_ptr<detail::Allocator>& allocator() override { return work_.arena; }
  void copy(View<const std::byte> from, View<std::byte> to) override;
  void synchronize() override {}

  Cells group_cells(const Batch& batch, float inverse_cell, std::span<int64_t> cell_starts) override;
  void cell_means(const Cells& cells, View<const float> values, View<float> out) override;
  void cell_modes(const Cells& cells, View<const int32_t> labels, View<int32_t> out) override;
  void cell_of_points(const Cells& cells, View<int32_t> out) override;

  void find_neighbors(const Search& search, RowOrder order, View<int32_t> table) override;
  void count_neighbors(const Search& search, View<int32_t> counts) override;
  void find_nearest(const Batch& queries, const Batch& supports, RowOrder order,
                    View<int32_t> table) override;
  std::shared_ptr<PointIndex> index_points(const Batch& supports, float radius) override;
  void farthest_points(const Batch& batch, std::span<const int64_t> firsts, CloudStarts out_starts,
                       View<int32_t> out) override;

  PackedWeights pack_weights(View<const float> weights, int64_t kernel_size) override;
  void convolve(const Convolution& convolution, View<float> out) override;
  void convolve_backward(const Convolution& convolution, View<const float> weights, const Cells* readers,
                         View<const float> gradient, const ConvolutionGradients& out) override;
  void deformation_loss(const KernelGeometry& geometry, View<const float> offsets, float repulse_extent,
                        float scale, View<float> terms, Target offset_gradient) override;
  ClosestLinks link_closest(const KernelGeometry& geometry) override;
  void convolve_depthwise(const Depthwise& layer, const ClosestLinks& links, View<float> out) override;
  void convolve_depthwise_backward(const Depthwise& layer, const ClosestLinks& links, const Cells* readers,
                                   View<const float> gradient, const DepthwiseTargets& out) override;
  void linear(View<const float> features, const PackedWeights& weights, const Epilogue& epilogue,
              View<float> out) override;

  Cells reverse_table(View<const int32_t> table, int64_t support_count) override;

  void measure_groups(View<const float> features, View<float> moments) override;
  void track_moments(View<const float> moments, int64_t rows, float momentum, View<float> running_mean,
                     View<float> running_variance) override;
  void normalize(const Normalization& norm, View<float> out) override;
  void normalize_backward(const Normalization& norm, View<const float> result, View<const float> gradient,
                          const NormalizationGradients& out) override;

  void pool_cells(const Cells& cells, Reduction reduction, View<const float> features, Target out) override;
  void pool_cells_backward(const Cells& cells, View<const int32_t> cell_of_rows, Reduction reduction,
                           View<const float> features, View<const float> gradient, Target out) override;
  void max_pool_backward(View<const float> features, View<const int32_t> table, const Cells& readers,
                         Padding padding, View<const float> gradient, Target out) override;
  void global_average_backward(View<const float> gradient, CloudStarts starts, Target out) override;

  void copy_columns(View<const float> from, int64_t first_column, Target out) override;
  void transpose(View<const float> matrices, int64_t count, View<float> out) override;
  void multiply_transposed(View<const float> a, View<const float> b, View<float> out) override;
  void cross_entropy(View<const float> logits, View<const int32_t> labels, View<const float> class_weights,
                     View<float> loss, View<float> gradient) override;
  void adam_step(const AdamStep& step, View<const float> gradient, View<float> first_moment,
                 View<float> second_moment, View<float> values) override;

  int64_t find_bad_row(View<const int32_t> table, int64_t support_count) override;
  void max_pool(View<const float> features, View<const int32_t> table, Padding padding,
                View<float> out) override;
  void gather_rows(View<const float> features, View<const int32_t> rows, int64_t first_column,
                   View<float> out) override;
  void global_average(View<const float> features, CloudStarts starts, View<float> out) override;
  void argmax(View<const float> values, View<int32_t> out) override;

 private:
  Workspace work_;
};

}  // namespace kpconv::cpu
