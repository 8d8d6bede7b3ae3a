/// The methods that not every back end has yet.

#include "core/backend.hpp"
#include "core/fail.hpp"

#pragma GCC diagnostic ignored "-Wunused-parameter"

namespace kpconv {

void Backend::find_nearest(const Batch& queries, const Batch& supports, RowOrder order, View<int32_t> table) {
  fail(ErrorCode::unsupported, "this device has no find_nearest");
}

std::shared_ptr<PointIndex> Backend::index_points(const Batch& supports, float radius) {
  fail(ErrorCode::unsupported, "this device has no index_points");
}

void Backend::farthest_points(const Batch& batch, std::span<const int64_t> firsts, CloudStarts out_starts,
                              View<int32_t> out) {
  fail(ErrorCode::unsupported, "this device has no farthest_points");
}

Cells Backend::reverse_table(View<const int32_t> table, int64_t support_count) {
  fail(ErrorCode::unsupported, "this device has no reverse_table");
}

void Backend::convolve_backward(const Convolution& convolution, View<const float> weights,
                                const Cells* readers, View<const float> gradient,
                                const ConvolutionGradients& out) {
  fail(ErrorCode::unsupported, "this device has no convolve_backward");
}

void Backend::deformation_loss(const KernelGeometry& geometry, View<const float> offsets,
                               float repulse_extent, float scale, View<float> terms, Target offset_gradient) {
  fail(ErrorCode::unsupported, "this device has no deformation_loss");
}

ClosestLinks Backend::link_closest(const KernelGeometry& geometry) {
  fail(ErrorCode::unsupported, "this device has no link_closest");
}

void Backend::convolve_depthwise(const Depthwise& layer, const ClosestLinks& links, View<float> out) {
  fail(ErrorCode::unsupported, "this device has no convolve_depthwise");
}

void Backend::convolve_depthwise_backward(const Depthwise& layer, const ClosestLinks& links,
                                          const Cells* readers, View<const float> gradient,
                                          const DepthwiseGradients& out) {
  fail(ErrorCode::unsupported, "this device has no convolve_depthwise_backward");
}

void Backend::measure_groups(View<const float> features, View<float> moments) {
  fail(ErrorCode::unsupported, "this device has no measure_groups");
}

void Backend::track_moments(View<const float> moments, int64_t rows, float momentum, View<float> running_mean,
                            View<float> running_variance) {
  fail(ErrorCode::unsupported, "this device has no track_moments");
}

void Backend::normalize(const Normalization& norm, View<float> out) {
  fail(ErrorCode::unsupported, "this device has no normalize");
}

void Backend::normalize_backward(const Normalization& norm, View<const float> result,
                                 View<const float> gradient, const NormalizationGradients& out) {
  fail(ErrorCode::unsupported, "this device has no normalize_backward");
}

void Backend::pool_cells(const Cells& cells, Reduction reduction, View<const float> features, Target out) {
  fail(ErrorCode::unsupported, "this device has no pool_cells");
}

void Backend::pool_cells_backward(const Cells& cells, View<const int32_t> cell_of_rows, Reduction reduction,
                                  View<const float> features, View<const float> gradient, Target out) {
  fail(ErrorCode::unsupported, "this device has no pool_cells_backward");
}

void Backend::max_pool_backward(View<const float> features, View<const int32_t> table, const Cells& readers,
                                Padding padding, View<const float> gradient, Target out) {
  fail(ErrorCode::unsupported, "this device has no max_pool_backward");
}

void Backend::global_average_backward(View<const float> gradient, CloudStarts starts, Target out) {
  fail(ErrorCode::unsupported, "this device has no global_average_backward");
}

void Backend::copy_columns(View<const float> from, int64_t first_column, Target out) {
  fail(ErrorCode::unsupported, "this device has no copy_columns");
}

void Backend::transpose(View<const float> matrices, int64_t count, View<float> out) {
  fail(ErrorCode::unsupported, "this device has no transpose");
}

void Backend::multiply_transposed(View<const float> a, View<const float> b, View<float> out) {
  fail(ErrorCode::unsupported, "this device has no multiply_transposed");
}

void Backend::cross_entropy(View<const float> logits, View<const int32_t> labels,
                            View<const float> class_weights, View<float> loss, View<float> gradient) {
  fail(ErrorCode::unsupported, "this device has no cross_entropy");
}

void Backend::adam_step(const AdamStep& step, View<const float> gradient, View<float> first_moment,
                        View<float> second_moment, View<float> values) {
  fail(ErrorCode::unsupported, "this device has no adam_step");
}

}  // namespace kpconv
