#include <fmt/format.h>

#include "core/views.hpp"
#include "cpu/algorithms.hpp"
#include "cpu/arena.hpp"
#include "cpu/feature_kernels.hpp"
#include "cpu/row_kernels.hpp"

namespace kpconv::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const Threads& threads)
      : work_{threads, make_arena(), row_kernels(), geometry_kernels(), feature_kernels()} {}

  const std::shared_ptr<detail::Allocator>& allocator() override { return work_.arena; }
  void copy(View<const std::byte> from, View<std::byte> to) override { copy_on_host(from, to); }
  void synchronize() override {}

  Cells group_cells(const Batch& batch, float inverse_cell, std::span<int64_t> cell_starts) override {
    return cpu::group_cells(work_, batch, inverse_cell, cell_starts);
  }
  void cell_means(const Cells& cells, View<const float> values, View<float> out) override {
    cpu::cell_means(work_, cells, values, out);
  }
  void cell_modes(const Cells& cells, View<const int32_t> labels, View<int32_t> out) override {
    cpu::cell_modes(work_, cells, labels, out);
  }
  void cell_of_points(const Cells& cells, View<int32_t> out) override {
    cpu::cell_of_points(work_, cells, out);
  }
  void find_neighbors(const Search& search, RowOrder order, View<int32_t> table) override {
    cpu::find_neighbors(work_, search, order, table);
  }
  void count_neighbors(const Search& search, View<int32_t> counts) override {
    cpu::count_neighbors(work_, search, counts);
  }
  void find_nearest(const Batch& queries, const Batch& supports, RowOrder order,
                    View<int32_t> table) override {
    cpu::find_nearest(work_, queries, supports, order, table);
  }
  std::shared_ptr<PointIndex> index_points(const Batch& supports, float radius) override {
    return cpu::index_points(work_, supports, radius);
  }
  void farthest_points(const Batch& batch, std::span<const int64_t> firsts, CloudStarts out_starts,
                       View<int32_t> out) override {
    cpu::farthest_points(work_, batch, firsts, out_starts, out);
  }
  int64_t find_bad_row(View<const int32_t> table, int64_t support_count) override {
    return cpu::find_bad_row(work_, table, support_count);
  }
  PackedWeights pack_weights(View<const float> weights, int64_t kernel_size) override {
    return cpu::pack_weights(work_, weights, kernel_size);
  }
  void convolve(const Convolution& convolution, View<float> out) override {
    cpu::convolve(work_, convolution, out);
  }
  void convolve_backward(const Convolution& convolution, View<const float> weights, const Cells* readers,
                         View<const float> gradient, const ConvolutionGradients& out) override {
    cpu::convolve_backward(work_, convolution, weights, readers, gradient, out);
  }
  void deformation_loss(const KernelGeometry& geometry, View<const float> offsets, float repulse_extent,
                        float scale, View<float> terms, Target offset_gradient) override {
    cpu::deformation_loss(work_, geometry, offsets, repulse_extent, scale, terms, offset_gradient);
  }
  ClosestLinks link_closest(const KernelGeometry& geometry) override {
    return cpu::link_closest(work_, geometry);
  }
  void convolve_depthwise(const Depthwise& layer, const ClosestLinks& links, View<float> out) override {
    cpu::convolve_depthwise(work_, layer, links, out);
  }
  void convolve_depthwise_backward(const Depthwise& layer, const ClosestLinks& links, const Cells* readers,
                                   View<const float> gradient, const DepthwiseGradients& out) override {
    cpu::convolve_depthwise_backward(work_, layer, links, readers, gradient, out);
  }
  void linear(View<const float> features, const PackedWeights& weights, const Epilogue& epilogue,
              View<float> out) override {
    cpu::linear(work_, features, weights, epilogue, out);
  }
  Cells reverse_table(View<const int32_t> table, int64_t support_count) override {
    return cpu::reverse_table(work_, table, support_count);
  }
  void measure_groups(View<const float> features, View<float> moments) override {
    cpu::measure_groups(work_, features, moments);
  }
  void track_moments(View<const float> moments, int64_t rows, float momentum, View<float> running_mean,
                     View<float> running_variance) override {
    cpu::track_moments(moments, rows, momentum, running_mean, running_variance);
  }
  void normalize(const Normalization& norm, View<float> out) override { cpu::normalize(work_, norm, out); }
  void normalize_backward(const Normalization& norm, View<const float> result, View<const float> gradient,
                          const NormalizationGradients& out) override {
    cpu::normalize_backward(work_, norm, result, gradient, out);
  }
  void pool_cells(const Cells& cells, Reduction reduction, View<const float> features, Target out) override {
    cpu::pool_cells(work_, cells, reduction, features, out);
  }
  void pool_cells_backward(const Cells& cells, View<const int32_t> cell_of_rows, Reduction reduction,
                           View<const float> features, View<const float> gradient, Target out) override {
    cpu::pool_cells_backward(work_, cells, cell_of_rows, reduction, features, gradient, out);
  }
  void max_pool_backward(View<const float> features, View<const int32_t> table, const Cells& readers,
                         Padding padding, View<const float> gradient, Target out) override {
    cpu::max_pool_backward(work_, features, table, readers, padding, gradient, out);
  }
  void global_average_backward(View<const float> gradient, CloudStarts starts, Target out) override {
    cpu::global_average_backward(work_, gradient, starts, out);
  }
  void copy_columns(View<const float> from, int64_t first_column, Target out) override {
    cpu::copy_columns(work_, from, first_column, out);
  }
  void transpose(View<const float> matrices, int64_t count, View<float> out) override {
    cpu::transpose(work_, matrices, count, out);
  }
  void multiply_transposed(View<const float> a, View<const float> b, View<float> out) override {
    cpu::multiply_transposed(work_, a, b, out);
  }
  void cross_entropy(View<const float> logits, View<const int32_t> labels, View<const float> class_weights,
                     View<float> loss, View<float> gradient) override {
    cpu::cross_entropy(work_, logits, labels, class_weights, loss, gradient);
  }
  void adam_step(const AdamStep& step, View<const float> gradient, View<float> first_moment,
                 View<float> second_moment, View<float> values) override {
    cpu::adam_step(work_, step, gradient, first_moment, second_moment, values);
  }
  void max_pool(View<const float> features, View<const int32_t> table, Padding padding,
                View<float> out) override {
    cpu::max_pool(work_, features, table, padding, out);
  }
  void gather_rows(View<const float> features, View<const int32_t> rows, int64_t first_column,
                   View<float> out) override {
    cpu::gather_rows(work_, features, rows, first_column, out);
  }
  void global_average(View<const float> features, CloudStarts starts, View<float> out) override {
    cpu::global_average(work_, features, starts, out);
  }
  void argmax(View<const float> values, View<int32_t> out) override { cpu::argmax(work_, values, out); }

 private:
  Workspace work_;
};

std::vector<DeviceInfo> list() {
  return {
      {.id = "cpu", .name = fmt::format("CPU with {}", feature_kernels().instruction_set), .usable = true}};
}

std::unique_ptr<Backend> open(int /*index*/, const ContextOptions& /*options*/, const Threads& threads) {
  return std::make_unique<CpuBackend>(threads);
}

}  // namespace
}  // namespace kpconv::cpu

kpconv::Provider kpconv::cpu_provider() { return {"cpu", cpu::list, cpu::open}; }
