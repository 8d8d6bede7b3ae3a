/// The operators on features.

#include <kpconv/operators.hpp>

#include <algorithm>

#include "ops/layer_arguments.hpp"

namespace kpconv {

void convolve(Context& context, View<const float> queries, View<const float> supports,
              View<const int32_t> table, View<const float> features, View<const float> kernel_points,
              View<const float> weights, double extent, const ConvolveOptions& options, View<float> out) {
  Backend& backend = context.state().backend();
  check_matrix(backend, queries, "the queries", any_size, 3);
  check_matrix(backend, supports, "the supports", any_size, 3);
  check_features(backend, features, supports.rows);
  check_matrix(backend, kernel_points, "the kernel points", any_size, 3);
  require(kernel_points.rows >= 1, "there are no kernel points");
  check_weights(backend, weights, kernel_points.rows * features.cols);
  check_matrix(backend, out, "the output", queries.rows, weights.cols);
  require(options.influence >= Influence::linear && options.influence <= Influence::constant,
          "unknown influence");
  require(options.aggregation == Aggregation::sum || options.aggregation == Aggregation::closest,
          "unknown aggregation");
  const float checked_extent = checked_length(extent, "extent");
  const Input<float> bias(backend, checked_row(backend, options.bias, "the bias", weights.cols));
  const Input<int32_t> neighbors = checked_table(backend, table, queries.rows, supports.rows);

  const Input<float> support_points(backend, supports);
  const Input<float> query_points(backend, same_view(queries, supports) ? *support_points : queries);
  const Input<float> values(backend, features);
  const Input<float> kernel(backend, kernel_points);
  const PackedWeights packed = backend.pack_weights(*Input<float>(backend, weights), kernel_points.rows);
  write_output(backend, out, [&](View<float> result) {
    backend.convolve({*query_points,
                      *support_points,
                      *neighbors,
                      *values,
                      *kernel,
                      &packed,
                      checked_extent,
                      options.influence,
                      options.aggregation,
                      options.count_normalized,
                      {.bias = *bias}},
                     result);
  });
}

Array<float> convolve(Context& context, View<const float> queries, View<const float> supports,
                      View<const int32_t> table, View<const float> features, View<const float> kernel_points,
                      View<const float> weights, double extent, const ConvolveOptions& options) {
  auto out = make_result<float>(context, queries.memory, queries.rows, weights.cols);
  convolve(context, queries, supports, table, features, kernel_points, weights, extent, options, out);
  return out;
}

void max_pool(Context& context, View<const float> features, View<const int32_t> table, Padding padding,
              View<float> out) {
  Backend& backend = context.state().backend();
  check_features(backend, features, any_size);
  check_padding(padding);
  const Input<int32_t> neighbors = checked_table(backend, table, any_size, features.rows);
  check_matrix(backend, out, "the output", table.rows, features.cols);
  const Input<float> values(backend, features);
  write_output(backend, out,
               [&](View<float> result) { backend.max_pool(*values, *neighbors, padding, result); });
}

Array<float> max_pool(Context& context, View<const float> features, View<const int32_t> table,
                      Padding padding) {
  auto out = make_result<float>(context, features.memory, table.rows, features.cols);
  max_pool(context, features, table, padding, out);
  return out;
}

void nearest_upsample(Context& context, View<const float> features, View<const int32_t> table,
                      View<float> out) {
  Backend& backend = context.state().backend();
  check_features(backend, features, any_size);
  const Input<int32_t> nearest = checked_table(backend, table, any_size, features.rows);
  check_matrix(backend, out, "the output", table.rows, features.cols);
  const Input<float> values(backend, features);
  write_output(backend, out, [&](View<float> result) { backend.gather_rows(*values, *nearest, 0, result); });
}

Array<float> nearest_upsample(Context& context, View<const float> features, View<const int32_t> table) {
  auto out = make_result<float>(context, features.memory, table.rows, features.cols);
  nearest_upsample(context, features, table, out);
  return out;
}

void linear(Context& context, View<const float> features, View<const float> weights, View<const float> bias,
            View<float> out) {
  Backend& backend = context.state().backend();
  check_features(backend, features, any_size);
  check_weights(backend, weights, features.cols);
  check_matrix(backend, out, "the output", features.rows, weights.cols);
  const Input<float> offsets(backend, checked_row(backend, bias, "the bias", weights.cols));
  const Input<float> values(backend, features);
  const PackedWeights packed = backend.pack_weights(*Input<float>(backend, weights), 1);
  write_output(backend, out,
               [&](View<float> result) { backend.linear(*values, packed, {.bias = *offsets}, result); });
}

Array<float> linear(Context& context, View<const float> features, View<const float> weights,
                    View<const float> bias) {
  auto out = make_result<float>(context, features.memory, features.rows, weights.cols);
  linear(context, features, weights, bias, out);
  return out;
}

void global_average(Context& context, View<const float> features, const Lengths& lengths, View<float> out) {
  Backend& backend = context.state().backend();
  check_features(backend, features, any_size);
  const CloudStarts starts = cloud_starts(lengths, features.rows, "lengths", context.state().cloud_starts[0]);
  check_matrix(backend, out, "the output", std::ssize(starts) - 1, features.cols);
  const Input<float> values(backend, features);
  write_output(backend, out, [&](View<float> result) { backend.global_average(*values, starts, result); });
}

Array<float> global_average(Context& context, View<const float> features, const Lengths& lengths) {
  auto out =
      make_result<float>(context, features.memory, std::max<int64_t>(std::ssize(lengths), 1), features.cols);
  global_average(context, features, lengths, out);
  return out;
}

}  // namespace kpconv
