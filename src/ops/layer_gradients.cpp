/// The gradients of the simple layers of `operators.hpp`.

#include <kpconv/layers.hpp>

#include "ops/layer_arguments.hpp"

namespace kpconv {
namespace {

void check_gradient(Backend& backend, View<const float> gradient, int64_t rows) {
  check_matrix(backend, gradient, "the gradient", rows, any_size);
  require(gradient.cols >= 1, "the gradient has no channels");
}

}  // namespace

void max_pool_backward(Context& context, View<const float> features, View<const int32_t> table,
                       Padding padding, View<const float> gradient, View<float> out) {
  Backend& backend = state_of(context).backend();
  check_features(backend, features, any_size);
  check_padding(padding);
  check_reversible(backend, table);
  const Input<int32_t> neighbors = checked_table(backend, table, any_size, features.rows);
  check_matrix(backend, gradient, "the gradient", table.rows, features.cols);
  check_matrix(backend, out, "the features' gradient", features.rows, features.cols);
  const Input<float> values(backend, features);
  const Input<float> upstream(backend, gradient);
  write_output(backend, out, [&](View<float> result) {
    backend.max_pool_backward(*values, *neighbors, backend.reverse_table(*neighbors, features.rows), padding,
                              *upstream, {result});
  });
}

void nearest_upsample_backward(Context& context, View<const int32_t> table, View<const float> gradient,
                               View<float> out) {
  Backend& backend = state_of(context).backend();
  check_gradient(backend, gradient, any_size);
  check_matrix(backend, out, "the features' gradient", any_size, gradient.cols);
  const Input<int32_t> neighbors = checked_table(backend, table, gradient.rows, out.rows);
  View<const int32_t> nearest = *neighbors;
  nearest.cols = 1;
  const Input<float> upstream(backend, gradient);
  write_output(backend, out, [&](View<float> result) {
    backend.pool_cells(backend.reverse_table(nearest, out.rows), Reduction::sum, *upstream, {result});
  });
}

void linear_backward(Context& context, View<const float> features, View<const float> weights,
                     View<const float> gradient, const LayerGradients& out) {
  Backend& backend = state_of(context).backend();
  check_features(backend, features, any_size);
  check_weights(backend, weights, features.cols);
  check_matrix(backend, gradient, "the gradient", features.rows, weights.cols);
  check_optional(backend, out.features, "the features' gradient", features.rows, features.cols);
  check_optional(backend, out.weights, "the weights' gradient", weights.rows, weights.cols);
  const View<float> bias = checked_row(backend, out.bias, "the bias's gradient", weights.cols);

  const Input<float> upstream(backend, gradient);
  write_output(backend, out.features, [&](View<float> result) {
    auto transposed = backend.allocate<float>(weights.cols, weights.rows);
    backend.transpose(*Input<float>(backend, weights), 1, transposed);
    backend.linear(*upstream, backend.pack_weights(transposed, 1), {}, result);
  });
  write_output(backend, out.weights, [&](View<float> result) {
    backend.multiply_transposed(*Input<float>(backend, features), *upstream, result);
  });
  write_output(backend, bias,
               [&](View<float> result) { backend.normalize_backward({}, {}, *upstream, {.bias = result}); });
}

void global_average_backward(Context& context, const Lengths& lengths, View<const float> gradient,
                             View<float> out) {
  Backend& backend = state_of(context).backend();
  check_gradient(backend, gradient, lengths.empty() ? 1 : std::ssize(lengths));
  check_matrix(backend, out, "the features' gradient", any_size, gradient.cols);
  const CloudStarts starts = cloud_starts(lengths, out.rows, "lengths", state_of(context).cloud_starts[0]);
  const Input<float> upstream(backend, gradient);
  write_output(backend, out,
               [&](View<float> result) { backend.global_average_backward(*upstream, starts, {result}); });
}

}  // namespace kpconv
