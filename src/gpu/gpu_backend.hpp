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

 private:
  struct DeviceBatch {
    View<const float> points;
    Array<int32_t> starts;  ///< Empty for a single cloud, which so costs no upload.
    int clouds = 0;

    /// The kernels' BATCH_PARAMETERS.
    auto arguments() const { return std::tuple(points, rows_of(points), starts.data(), clouds); }
  };
  struct Grid;
  struct Curve;
  class Tree;

  template <class... Values>
  void launch(Kernel kernel, Groups groups, const Values&... values) {
    if (groups.count > 0) runtime_->launch(kernel, groups, Arguments(values...));
  }

  DeviceBatch upload_starts(const Batch& batch);
  /// Waits for the device. The result lasts until the next transfer of integers.
  std::span<const int32_t> read_back(const Array<int32_t>& values);
  void copy_on_device(View<const std::byte> from, View<std::byte> to);

  /// The first call for each shape of tile compares its tensor-core kernels with their twins.
  Product product_for(int64_t outputs);
  float difference_from_twin(int columns, Product product);
  PackedWeights pack_weights_for(Product product, View<const float> weights, int64_t kernel_size);
  void convolve_with(Product product, const Convolution& convolution, View<float> out);
  void linear_with(Product product, View<const float> features, const PackedWeights& weights,
                   const Epilogue& epilogue, View<float> out);
  struct Layer;
  template <class... Leading>
  void launch_layer(Kernel kernel, const Layer& layer, const Leading&... leading);

  /// The grid leaves out the duplicates that a row of `cap` neighbours can never hold.
  Grid build_grid(const Search& search, int64_t cap, bool with_positions);

  std::unique_ptr<Runtime> runtime_;
  std::shared_ptr<detail::Allocator> allocator_;
  ContextOptions options_;
  std::array<std::optional<Product>, tile_shapes.size()> products_;
  ForkWatch since_opened_;
  // Kept between calls, so that a warm one allocates nothing on the host either.
  std::vector<std::byte> staged_rows_;
  std::vector<int32_t> staged_integers_;
};

}  // namespace kpconv::gpu
