#pragma once

/// The CPU's versions of the methods of `Backend`, which describes them.

#include "cpu/geometry_kernels.hpp"
#include "cpu/workspace.hpp"

namespace kpconv::cpu {

Bounds bounds_of(const Workspace& work, View<const float> points);

Cells group_cells(const Workspace& work, const Batch& batch, float inverse_cell,
                  std::span<int64_t> cell_starts);
void cell_means(const Workspace& work, const Cells& cells, View<const float> values, View<float> out);
void cell_modes(const Workspace& work, const Cells& cells, View<const int32_t> labels, View<int32_t> out);
void cell_of_points(const Workspace& work, const Cells& cells, View<int32_t> out);

void find_neighbors(const Workspace& work, const Search& search, RowOrder order, View<int32_t> table);
void count_neighbors(const Workspace& work, const Search& search, View<int32_t> counts);
void find_nearest(const Workspace& work, const Batch& queries, const Batch& supports, RowOrder order,
                  View<int32_t> table);
std::shared_ptr<PointIndex> index_points(const Workspace& work, const Batch& supports, float radius);
void farthest_points(const Workspace& work, const Batch& batch, std::span<const int64_t> firsts,
                     CloudStarts out_starts, View<int32_t> out);

PackedWeights pack_weights(const Workspace& work, View<const float> weights, int64_t kernel_size);
void convolve(const Workspace& work, const Convolution& convolution, View<float> out);
void convolve_backward(const Workspace& work, const Convolution& convolution, View<const float> weights,
                       const Cells* readers, View<const float> gradient, const ConvolutionGradients& out);
void deformation_loss(const Workspace& work, const KernelGeometry& geometry, View<const float> offsets,
                      float repulse_extent, float scale, View<float> terms, Target offset_gradient);
ClosestLinks link_closest(const Workspace& work, const KernelGeometry& geometry);
void convolve_depthwise(const Workspace& work, const Depthwise& layer, const ClosestLinks& links,
                        View<float> out);
void convolve_depthwise_backward(const Workspace& work, const Depthwise& layer, const ClosestLinks& links,
                                 const Cells* readers, View<const float> gradient,
                                 const DepthwiseGradients& out);
void linear(const Workspace& work, View<const float> features, const PackedWeights& weights,
            const Epilogue& epilogue, View<float> out);

Cells reverse_table(const Workspace& work, View<const int32_t> table, int64_t support_count);

void measure_groups(const Workspace& work, View<const float> features, View<float> moments);
void track_moments(View<const float> moments, int64_t rows, float momentum, View<float> running_mean,
                   View<float> running_variance);
void normalize(const Workspace& work, const Normalization& norm, View<float> out);
void normalize_backward(const Workspace& work, const Normalization& norm, View<const float> result,
                        View<const float> gradient, const NormalizationGradients& out);

void pool_cells(const Workspace& work, const Cells& cells, Reduction reduction, View<const float> features,
                Target out);
void pool_cells_backward(const Workspace& work, const Cells& cells, View<const int32_t> cell_of_rows,
                         Reduction reduction, View<const float> features, View<const float> gradient,
                         Target out);
void max_pool_backward(const Workspace& work, View<const float> features, View<const int32_t> table,
                       const Cells& readers, Padding padding, View<const float> gradient, Target out);
void global_average_backward(const Workspace& work, View<const float> gradient, CloudStarts starts,
                             Target out);

void copy_columns(const Workspace& work, View<const float> from, int64_t first_column, Target out);
void transpose(const Workspace& work, View<const float> matrices, int64_t count, View<float> out);
void multiply_transposed(const Workspace& work, View<const float> a, View<const float> b, View<float> out);
void cross_entropy(const Workspace& work, View<const float> logits, View<const int32_t> labels,
                   View<const float> class_weights, View<float> loss, View<float> gradient);
void adam_step(const Workspace& work, const AdamStep& step, View<const float> gradient,
               View<float> first_moment, View<float> second_moment, View<float> values);

int64_t find_bad_row(const Workspace& work, View<const int32_t> table, int64_t support_count);
void max_pool(const Workspace& work, View<const float> features, View<const int32_t> table, Padding padding,
              View<float> out);
void gather_rows(const Workspace& work, View<const float> features, View<const int32_t> rows,
                 int64_t first_column, View<float> out);
void global_average(const Workspace& work, View<const float> features, CloudStarts starts, View<float> out);
void argmax(const Workspace& work, View<const float> values, View<int32_t> out);

}  // namespace kpconv::cpu
