#pragma once

/// What a back end implements. Arguments are already checked, and live in the back end's own memory unless a
/// comment says otherwise. Any view may have a stride and any may have no rows. Row counts fit 31 bits, but
/// their products with a width need 64. A table entry outside `[0, N)` is padding, anywhere in its row.
/// A gradient whose view is absent is not wanted. Sums keep one order, whatever the threads.

#include <memory>
#include <span>
#include <vector>

#include <kpconv/array.hpp>
#include <kpconv/context.hpp>

#include "core/access.hpp"
#include "core/backend_arguments.hpp"
#include "core/threads.hpp"

namespace kpconv {

class PointIndex;

class Backend {
 public:
  virtual ~Backend() = default;

  /// Pooled memory that the operators can use. Its blocks may outlive the back end, and any thread may
  /// release one.
  virtual const std::shared_ptr<detail::Allocator>& allocator() = 0;
  Memory memory() { return allocator()->memory(); }

  template <class T>
  Array<T> allocate(int64_t rows, int64_t cols = 1) {
    return detail::Access::make<Array<T>>(allocator(), rows, cols);
  }

  /// Either side may be on the host, or both on the device. Host memory is done with when this returns.
  virtual void copy(View<const std::byte> from, View<std::byte> to) = 0;
  virtual void synchronize() = 0;

  /// A point's cell is `floor(p * inverse_cell)`, at any magnitude; -0 and 0 are one cell. `cell_starts`, on
  /// the host and as long as `batch.starts`, receives the first cell of each cloud and then the count.
  virtual Cells group_cells(const Batch& batch, float inverse_cell, std::span<int64_t> cell_starts) = 0;

  /// `first + (Σ (member - first)) / n` over the other members in order, each step correctly rounded to
  /// float. Summing differences keeps a crowded cell's mean inside it.
  virtual void cell_means(const Cells& cells, View<const float> values, View<float> out) = 0;

  /// Each cell's commonest label, the lowest on a tie.
  virtual void cell_modes(const Cells& cells, View<const int32_t> labels, View<int32_t> out) = 0;

  /// Each input point's cell, or -1.
  virtual void cell_of_points(const Cells& cells, View<int32_t> out) = 0;

  /// The cap, of any size from 1, is the width of `table`. Ties go to the lower index.
  virtual void find_neighbors(const Search& search, RowOrder order, View<int32_t> table) = 0;

  /// The length of each row if there were no cap. `counts` is `[M, 1]`.
  virtual void count_neighbors(const Search& search, View<int32_t> counts) = 0;

  /// The first row with an entry outside `[-1, support_count]`, or -1.
  virtual int64_t find_bad_row(View<const int32_t> table, int64_t support_count) = 0;

  /// `weights` is `[kernel_size * Cin, Cout]`. A linear layer has a kernel size of 1.
  virtual PackedWeights pack_weights(View<const float> weights, int64_t kernel_size) = 0;

  virtual void convolve(const Convolution& convolution, View<float> out) = 0;
  virtual void linear(View<const float> features, const PackedWeights& weights, const Epilogue& epilogue,
                      View<float> out) = 0;
  virtual void max_pool(View<const float> features, View<const int32_t> table, Padding padding,
                        View<float> out) = 0;

  /// Fills the columns of `out` from `first_column` on with the rows that column 0 of `rows` picks, or zeros
  /// for padding. Without `rows`, row i is copied to row i.
  virtual void gather_rows(View<const float> features, View<const int32_t> rows, int64_t first_column,
                           View<float> out) = 0;

  virtual void global_average(View<const float> features, CloudStarts starts, View<float> out) = 0;

  /// The column of each row's largest value, the lowest on a tie, or -1 if a value is not finite.
  virtual void argmax(View<const float> values, View<int32_t> out) = 0;

  /// The nearest supports at any distance, as many as `table` is wide. Ties go to the lower index.
  virtual void find_nearest(const Batch& queries, const Batch& supports, RowOrder order,
                            View<int32_t> table) = 0;

  /// Prepares the supports for any number of searches. A radius of 0 prepares for nearest neighbours.
  virtual std::shared_ptr<PointIndex> index_points(const Batch& supports, float radius) = 0;

  /// Fills rows `out_starts[b]` to `out_starts[b + 1]` of `out` with cloud b's farthest-point sample, which
  /// begins at row `firsts[b]` of the batch. Both lists are on the host.
  virtual void farthest_points(const Batch& batch, std::span<const int64_t> firsts, CloudStarts out_starts,
                               View<int32_t> out) = 0;

  /// For each support, the rows of `table` that name it, ascending and as often as they do. A support that
  /// none names is an empty cell. The table has fewer than 2³¹ entries.
  virtual Cells reverse_table(View<const int32_t> table, int64_t support_count) = 0;

  /// `weights` is `[K * Cin, Cout]`, unpacked; the convolution's own are not read. `gradient` is that of the
  /// result before the epilogue, which is ignored. `readers` is the reverse of the table, and is needed only
  /// for the features' gradient.
  virtual void convolve_backward(const Convolution& convolution, View<const float> weights,
                                 const Cells* readers, View<const float> gradient,
                                 const ConvolutionGradients& out) = 0;

  /// Writes `fit` and `repulse` to `terms`, `[1, 2]`. If `offset_gradient` is present, it gets the gradient
  /// of `scale * (2 fit + repulse)`, which is 0 in the columns of modulations.
  virtual void deformation_loss(const KernelGeometry& geometry, View<const float> offsets,
                                float repulse_extent, float scale, View<float> terms,
                                Target offset_gradient) = 0;

  /// Each edge's nearest kernel point and its influence, for the depthwise layers that share the geometry.
  virtual ClosestLinks link_closest(const KernelGeometry& geometry) = 0;
  virtual void convolve_depthwise(const Depthwise& layer, const ClosestLinks& links, View<float> out) = 0;

  /// As `convolve_backward`.
  virtual void convolve_depthwise_backward(const Depthwise& layer, const ClosestLinks& links,
                                           const Cells* readers, View<const float> gradient,
                                           const DepthwiseTargets& out) = 0;

  /// The mean and the biased variance of each group of adjacent channels, over all rows, as the two rows of
  /// `moments`. It is as exact as two passes, and gives zeros for no rows.
  virtual void measure_groups(View<const float> features, View<float> moments) = 0;

  /// Moves the running values, each `[1, C]`, toward the mean and the unbiased variance of `rows` rows.
  virtual void track_moments(View<const float> moments, int64_t rows, float momentum,
                             View<float> running_mean, View<float> running_variance) = 0;

  /// `out` may be the features or the residual.
  virtual void normalize(const Normalization& norm, View<float> out) = 0;

  /// `result` is what `normalize` gave, and only its signs are read: the slope applies where it is not above
  /// 0. It is absent if the slope is 1. Of the residual only the gradient is needed, and of the features only
  /// with a weight or moments. One target that does not add may be `gradient` itself.
  virtual void normalize_backward(const Normalization& norm, View<const float> result,
                                  View<const float> gradient, const NormalizationGradients& out) = 0;

  /// Each cell's sum, mean or maximum of its members' rows, or zeros for an empty one.
  virtual void pool_cells(const Cells& cells, Reduction reduction, View<const float> features,
                          Target out) = 0;

  /// `cell_of_rows` is the table of one column whose reverse `cells` is. A maximum's gradient goes to its
  /// lowest row; the other reductions do not read the features.
  virtual void pool_cells_backward(const Cells& cells, View<const int32_t> cell_of_rows, Reduction reduction,
                                   View<const float> features, View<const float> gradient, Target out) = 0;

  /// A maximum's gradient goes to its lowest support, and to padding only if that is above them all.
  virtual void max_pool_backward(View<const float> features, View<const int32_t> table, const Cells& readers,
                                 Padding padding, View<const float> gradient, Target out) = 0;
  virtual void global_average_backward(View<const float> gradient, CloudStarts starts, Target out) = 0;

  /// The columns of `from`, from `first_column` on, as many as `out` has.
  virtual void copy_columns(View<const float> from, int64_t first_column, Target out) = 0;

  /// Transposes each of `count` stacked matrices: `[count * R, C]` becomes `[count * C, R]`.
  virtual void transpose(View<const float> matrices, int64_t count, View<float> out) = 0;

  /// `aᵀ b`, for `[N, A]` and `[N, B]`: the gradient of a linear layer's weights.
  virtual void multiply_transposed(View<const float> a, View<const float> b, View<float> out) = 0;

  /// `loss`, `[1, 1]`, gets `Σ weight[label] * -log softmax(row)[label]`, and `gradient` its gradient. A row
  /// whose label is outside `[0, C)` counts for nothing. `class_weights` is `[1, C]`, and holds any divisor.
  virtual void cross_entropy(View<const float> logits, View<const int32_t> labels,
                             View<const float> class_weights, View<float> loss, View<float> gradient) = 0;

  /// All four have one shape and no stride.
  virtual void adam_step(const AdamStep& step, View<const float> gradient, View<float> first_moment,
                         View<float> second_moment, View<float> values) = 0;
};

/// How the library finds a back end's devices and opens one.
struct Provider {
  const char* name;

  /// Never throws and is never empty: with no device, one unusable entry with the id "name" says why, and the
  /// CPU's has that id too. Otherwise entry i has the id "name:i".
  std::vector<DeviceInfo> (*list)();

  /// Opens entry `index` of the list, which was usable. Throws `device_unavailable` if it is not after all.
  std::unique_ptr<Backend> (*open)(int index, const ContextOptions& options, const Threads& threads);
};

Provider cpu_provider();
Provider cuda_provider();
Provider opencl_provider();

}  // namespace kpconv
