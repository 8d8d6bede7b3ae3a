#include <kpconv/layers.hpp>

#include "ops/selftest/checks.hpp"

namespace kpconv::checks {
namespace {

/// A norm's inputs, and room for its results.
struct Norm {
  Values results() const { return values_of(out, features_gradient, weights_gradient, bias_gradient); }
  LayerGradients gradients() { return {features_gradient, weights_gradient, bias_gradient}; }

  View<const float> features;
  View<const float> gradient;
  NormOptions options;
  int64_t groups;
  Array<float> out = like(features);
  Array<float> features_gradient = like(features);
  Array<float> weights_gradient{1, features.cols};
  Array<float> bias_gradient{1, features.cols};
};

Array<float> per_channel(const Norm& n, float value) {
  Array<float> values(1, n.features.cols);
  std::ranges::fill(values, value);
  return values;
}

Values by_group(Context& c, Norm n) {
  group_norm(c, n.features, n.groups, n.options, n.out);
  group_norm_backward(c, n.features, n.groups, n.options, n.gradient, n.gradients());
  return n.results();
}

Values at_inference(Context& c, Norm n) {
  const Array<float> mean = per_channel(n, 4);
  const Array<float> variance = per_channel(n, 9);
  batch_norm(c, n.features, mean, variance, n.options, n.out);
  batch_norm_backward(c, n.features, mean, variance, n.options, n.gradient, n.gradients());
  return n.results();
}

Values in_training(Context& c, Norm n) {
  Array<float> mean = per_channel(n, 1);
  Array<float> variance = per_channel(n, 2);
  batch_norm_training(c, n.features, {mean, variance, 0.5}, n.options, n.out);
  batch_norm_training_backward(c, n.features, n.options, n.gradient, n.gradients());
  Values values = n.results();
  for (const std::vector<double>& running : values_of(mean, variance)) values.push_back(running);
  return values;
}

/// With a variance of 9, the divisor is 5.
template <auto Run>
Values small_norm(Context& c) {
  return Run(c, {matrix(1, {1, 7}), matrix(1, {1, 0}), {matrix(1, {2}), matrix(1, {1}), 16}, 1});
}

template <auto Run>
Values sample_norm(Context& c, const Sample& s) {
  const int64_t channels = s.features.cols();
  return Run(c, {s.features,
                 corner(s.gradient, Sample::size, channels),
                 {corner(s.weights, 1, channels), corner(s.bias, 1, channels)},
                 4});
}

Values by_cell(Context& c, View<const float> features, View<const int32_t> inverse,
               View<const float> gradient) {
  Array<float> maxima = like(gradient);
  Array<float> means = like(gradient);
  Array<float> of_maxima = like(features);
  Array<float> of_means = like(features);
  pool_cells(c, features, inverse, CellPooling::max, maxima);
  pool_cells(c, features, inverse, CellPooling::mean, means);
  pool_cells_backward(c, features, inverse, CellPooling::max, gradient, of_maxima);
  pool_cells_backward(c, features, inverse, CellPooling::mean, gradient, of_means);
  return values_of(maxima, means, of_maxima, of_means);
}

Values back_through_table(Context& c, View<const float> features, View<const int32_t> table,
                          View<const float> gradient) {
  Array<float> pooled = like(features);
  Array<float> upsampled = like(features);
  max_pool_backward(c, features, table, Padding::zero, gradient, pooled);
  nearest_upsample_backward(c, table, gradient, upsampled);
  return values_of(pooled, upsampled);
}

Values back_through_linear(Context& c, View<const float> features, View<const float> weights,
                           View<const float> gradient) {
  Array<float> of_features = like(features);
  Array<float> of_weights = like(weights);
  Array<float> of_bias(1, weights.cols);
  linear_backward(c, features, weights, gradient, {of_features, of_weights, of_bias});
  return values_of(of_features, of_weights, of_bias);
}

Values back_through_average(Context& c, const Lengths& lengths, View<const float> gradient) {
  Array<float> out(lengths[0] + lengths[1], gradient.cols);
  global_average_backward(c, lengths, gradient, out);
  return values_of(out);
}

}  // namespace

std::vector<Check> layer_checks() {
  return {
      {"group_norm and backward",
       Tolerance::sums,
       small_norm<by_group>,
       {{-0.2, 2.2}, {0.128, -0.128}, {-0.6}, {1}},
       sample_norm<by_group>},
      {"batch_norm and backward",
       Tolerance::sums,
       small_norm<at_inference>,
       {{-0.2, 2.2}, {0.4, 0}, {-0.6}, {1}},
       sample_norm<at_inference>},
      {"batch_norm_training and backward",
       Tolerance::sums,
       small_norm<in_training>,
       {{-0.2, 2.2}, {0.128, -0.128}, {-0.6}, {1}, {2.5}, {10}},
       sample_norm<in_training>},
      {"pool_cells and backward",
       Tolerance::sums,
       [](Context& c) {
         return by_cell(c, matrix(1, {1, 9, 5, -2}), matrix<int32_t>(1, {1, -1, 1, 0}), matrix(1, {7, 4}));
       },
       {{-2, 5}, {-2, 3}, {0, 0, 4, 7}, {2, 0, 2, 7}},
       [](Context& c, const Sample& s) {
         const auto cells = grid_subsample(c, s.points, 0.2, {s.lengths});
         return by_cell(c, s.features, cells.inverse,
                        corner(s.gradient, cells.points.rows(), s.features.cols()));
       }},
      {"max_pool and upsampling, backward",
       Tolerance::sums,
       [](Context& c) {
         return back_through_table(c, matrix(1, {-3, -1}), matrix<int32_t>(2, {0, 1, 0, -1}),
                                   matrix(1, {5, 7}));
       },
       {{0, 5}, {12, 0}},
       [](Context& c, const Sample& s) {
         return back_through_table(c, s.features, s.table,
                                   corner(s.gradient, Sample::size, s.features.cols()));
       }},
      {"linear_backward",
       Tolerance::products,
       [](Context& c) {
         return back_through_linear(c, matrix(2, {1, 2}), matrix(2, {1, 2, 3, 4}), matrix(2, {10, 20}));
       },
       {{50, 110}, {10, 20, 20, 40}, {10, 20}},
       [](Context& c, const Sample& s) {
         return back_through_linear(c, s.features, s.linear_weights, s.gradient);
       }},
      {"global_average_backward",
       Tolerance::sums,
       [](Context& c) {
         return back_through_average(c, {2, 1}, matrix(1, {6, 5}));
       },
       {{3, 3, 5}},
       [](Context& c, const Sample& s) {
         return back_through_average(c, s.lengths, corner(s.gradient, 2, s.gradient.cols()));
       }},
  };
}

}  // namespace kpconv::checks
