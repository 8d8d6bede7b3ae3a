/// The operators on features, but for the convolutions.

#include <kpconv/operators.hpp>

#include <algorithm>

#include "ops/layer_arguments.hpp"

namespace kpconv {

void max_pool(Context& context, View<const float> features, View<const int32_t> table, Padding padding,
              View<float> out) {
  Backend& backend = state_of(context).backend();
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
  Backend& backend = state_of(context).backend();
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
  Backend& backend = state_of(context).backend();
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
  Backend& backend = state_of(context).backend();
  check_features(backend, features, any_size);
  const CloudStarts starts =
      cloud_starts(lengths, features.rows, "lengths", state_of(context).cloud_starts[0]);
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
