#pragma once

#include <bit>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "core/backend.hpp"
#include "core/system.hpp"
#include "gpu/runtime.hpp"
#include "gpu/tiling.hpp"

namespace kpconv::gpu {

inline int bits_for(int64_t largest) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(largest)));
}

/// The launch layer that CUDA and OpenCL share. Each family of operators has a file named like its kernels'.
class GpuBackend final : public Backend {
 public:
  explicit GpuBackend(std::unique_ptr<Runtime> runtime, ContextOptions options = {});
  ~GpuBackend() override;

  Runtime& runtime() { return *runtime_; }

  const std::shared_ptr<detail::Allocator>& allocator() override { return allocator_; }
  void copy(View<const std::byte> from, View<std::byte> to) override;
  void synchronize() override { runtime_->synchronize(); }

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
  void linear(View<const float> features, const PackedWeights& weights, const Epilogue& epilogue,
              View<float> out) override;

  int64_t find_bad_row(View<const int32_t> table, int64_t support_count) override;
  void max_pool(View<const float> features, View<const int32_t> table, Padding padding,
                View<float> out) override;
  void gather_rows(View<const float> features, View<const int32_t> rows, int64_t first_column,
                   View<float> out) override;
  void global_average(View<const float> features, CloudStarts starts, View<float> out) override;
  void argmax(View<const float> values, View<int32_t> out) override;

  void convolve_backward(const Convolution& convolution, View<const float> weights, const Cells* readers,
                         View<const float> gradient, const ConvolutionGradients& out) override;
  void multiply_transposed(View<const float> a, View<const float> b, View<float> out) override;
  void transpose(View<const float> matrices, int64_t count, View<float> out) override;

  ClosestLinks link_closest(const KernelGeometry& geometry) override;
  void convolve_depthwise(const Depthwise& layer, const ClosestLinks& links, View<float> out) override;
  void convolve_depthwise_backward(const Depthwise& layer, const ClosestLinks& links, const Cells* readers,
                                   View<const float> gradient, const DepthwiseTargets& out) override;

  void measure_groups(View<const float> features, View<float> moments) override;
  void track_moments(View<const float> moments, int64_t rows, float momentum, View<float> running_mean,
                     View<float> running_variance) override;
  void normalize(const Normalization& norm, View<float> out) override;
  void normalize_backward(const Normalization& norm, View<const float> result, View<const float> gradient,
                          const NormalizationGradients& out) override;

  Cells reverse_table(View<const int32_t> table, int64_t support_count) override;
  void pool_cells(const Cells& cells, Reduction reduction, View<const float> features, Target out) override;
  void pool_cells_backward(const Cells& cells, View<const int32_t> cell_of_rows, Reduction reduction,
                           View<const float> features, View<const float> gradient, Target out) override;
  void max_pool_backward(View<const float> features, View<const int32_t> table, const Cells& readers,
                         Padding padding, View<const float> gradient, Target out) override;
  void global_average_backward(View<const float> gradient, CloudStarts starts, Target out) override;
  void copy_columns(View<const float> from, int64_t first_column, Target out) override;

  void cross_entropy(View<const float> logits, View<const int32_t> labels, View<const float> class_weights,
                     View<float> loss, View<float> gradient) override;
  void deformation_loss(const KernelGeometry& geometry, View<const float> offsets, float repulse_extent,
                        float scale, View<float> terms, Target offset_gradient) override;
  void adam_step(const AdamStep& step, View<const float> gradient, View<float> first_moment,
                 View<float> second_moment, View<float> values) override;

 private:
  struct DeviceBatch {
    View<const float> points;
    Array<int32_t> starts;  ///< Empty for a single cloud, which so costs no upload.
    int clouds = 0;

    /// The kernels' BATCH_PARAMETERS.
    auto arguments() const { return std::tuple(points, row_count(points), starts.data(), clouds); }
  };
  struct Grid;
  struct Curve;
  class Tree;

  template <class... Values>
  void launch(Kernel kernel, LaunchConfig config, const Values&... values) {
    if (config.blocks > 0) runtime_->launch(kernel, config, Arguments(values...));
  }

  DeviceBatch upload_starts(const Batch& batch);
  /// Waits for the device. The result lasts until the next transfer of integers.
  std::span<const int32_t> read_back(const Array<int32_t>& values);
  void copy_on_device(View<const std::byte> from, View<std::byte> to);

  /// The first call for each shape of tile compares its tensor-core kernels with their reference kernels.
  GemmKind gemm_for(int64_t outputs);
  GemmKind gradient_gemm(size_t shape);
  /// `wanted` if `run` gives the same arrays with it as with the portable GEMM.
  template <class Run>
  GemmKind check_against_reference(GemmKind wanted, const char* kernels, int columns, const Run& run);

  Array<float> pack(GemmKind gemm, View<const float> matrix, Packing packing);
  PackedWeights pack_weights_for(GemmKind gemm, View<const float> weights, int64_t kernel_size);
  Array<int32_t> count_divisors(const Convolution& convolution);
  /// With `readers` it runs over the reversed table, from features at the queries to the supports.
  void convolve_with(GemmKind gemm, const Convolution& convolution, View<float> out,
                     const Cells* readers = nullptr);
  void linear_with(GemmKind gemm, View<const float> features, const PackedWeights& weights,
                   const Epilogue& epilogue, View<float> out);
  struct Layer;
  template <class... Leading>
  void launch_layer(Kernel kernel, const Layer& layer, const Leading&... leading);

  /// A layer without kernel points is a linear one.
  void weight_gradient_with(GemmKind gemm, const Convolution& layer, View<const float> gradient,
                            View<float> out);
  void offset_gradient_with(GemmKind gemm, const Convolution& layer, View<const float> transposed_weights,
                            View<const float> gradient, View<float> out);
  /// `partials` is `parts` stacked matrices of the shape of `out`.
  void add_partials(const Array<float>& partials, int64_t parts, View<float> out);
  /// For each pooled row and channel, the row of the features that has its maximum.
  template <class Table>
  Array<int32_t> find_winners(const Table& table, int64_t rows, Padding padding, View<const float> features);

  /// The grid leaves out the duplicates that a row of `cap` neighbours can never hold.
  Grid build_grid(const Search& search, int64_t cap, bool with_positions);

  std::unique_ptr<Runtime> runtime_;
  std::shared_ptr<detail::Allocator> allocator_;
  ContextOptions options_;
  std::array<std::optional<GemmKind>, tile_shapes.size()> gemms_;
  std::array<std::optional<GemmKind>, gradient_shapes.size()> gradient_gemms_;
  ForkWatch since_opened_;
  // Kept between calls, so that a warm one allocates nothing on the host either.
  std::vector<std::byte> staged_rows_;
  std::vector<int32_t> staged_integers_;
};

}  // namespace kpconv::gpu
