#include <kpconv/convolutions.hpp>

#include "ops/selftest/checks.hpp"

namespace kpconv::checks {
namespace {

/// The layers jump where an edge leaves a kernel point's reach or changes its nearest one. Few queries make
/// it unlikely that two devices round an edge to different sides.
constexpr int64_t sample_queries = 100;

struct Layer {
  View<const float> queries;
  View<const float> supports;
  View<const int32_t> table;
  View<const float> features;
  View<const float> kernel_points;
  View<const float> weights;
  double extent;
  View<const float> gradient;
  View<const float> per_query;  ///< Offsets or attention.
};

using Run = Values (*)(Context&, const Layer&);

/// One query at 0, and supports at 0 and 0.5 with the features 2 and 4.
Values on_two_supports(Context& c, Run run, View<const float> kernel_points, View<const float> weights,
                       View<const float> per_query = {}) {
  return run(c, {on_x_axis({0}), on_x_axis({0, 0.5F}), matrix<int32_t>(3, {0, -1, 1}), matrix(1, {2, 4}),
                 kernel_points, weights, 1, matrix(1, {1}), per_query});
}

Values on_sample(Context& c, Run run, const Sample& s, View<const float> weights, int64_t per_kernel_point) {
  return run(c, {corner(s.points, sample_queries, 3), s.points,
                 corner(s.table, sample_queries, s.table.cols()), s.features, s.kernel_points, weights,
                 Sample::extent, corner(s.wide_weights, sample_queries, weights.cols),
                 per_kernel_point == 0
                     ? View<const float>()
                     : corner(s.wide_weights, sample_queries, per_kernel_point * s.kernel_points.rows())});
}

struct Gradients {
  explicit Gradients(const Layer& l)
      : features(like(l.features)),
        weights(like(l.weights)),
        bias(1, l.weights.cols),
        per_query(like(l.per_query)) {}

  Array<float> features, weights, bias, per_query;
};

Values rigid(Context& c, const Layer& l) {
  Gradients out(l);
  convolve_backward(c, l.queries, l.supports, l.table, l.features, l.kernel_points, l.weights, l.extent, {},
                    l.gradient, {out.features, out.weights, out.bias});
  return values_of(out.features, out.weights, out.bias);
}

/// Each width has kernels of its own on a GPU.
Values rigid_of_each_width(Context& c, const Sample& s) {
  Values values;
  for (const int64_t outputs : {24, 48, 96}) {
    const Values own = on_sample(c, rigid, s, corner(s.wide_weights, s.weights.rows(), outputs), 0);
    values.insert(values.end(), own.begin(), own.end());
  }
  return values;
}

Values deformable(Context& c, const Layer& l) {
  Gradients out(l);
  convolve_deformable_backward(c, l.queries, l.supports, l.table, l.features, l.kernel_points, l.weights,
                               l.per_query, l.extent, {}, l.gradient,
                               {out.features, out.weights, out.bias, out.per_query});
  return values_of(convolve_deformable(c, l.queries, l.supports, l.table, l.features, l.kernel_points,
                                       l.weights, l.per_query, l.extent),
                   out.features, out.weights, out.bias, out.per_query);
}

Values regularizer(Context& c, const Layer& l) {
  Array<float> terms(1, 2);
  Array<float> gradient = like(l.per_query);
  deformation_loss(c, l.queries, l.supports, l.table, l.kernel_points, l.per_query, l.extent, 1.2, terms,
                   gradient);
  return values_of(terms, gradient);
}

Values depthwise(Context& c, const Layer& l) {
  const DepthwiseOptions options{.attention = l.per_query};
  Gradients out(l);
  convolve_depthwise_backward(c, l.queries, l.supports, l.table, l.features, l.kernel_points, l.weights,
                              l.extent, options, l.gradient,
                              {out.features, out.weights, out.bias, out.per_query});
  return values_of(convolve_depthwise(c, l.queries, l.supports, l.table, l.features, l.kernel_points,
                                      l.weights, l.extent, options),
                   out.features, out.weights, out.bias, out.per_query);
}

View<const float> depthwise_weights(const Sample& s) {
  return corner(s.weights, s.kernel_points.rows(), s.features.cols());
}

}  // namespace

std::vector<Check> convolution_checks() {
  return {
      {"convolve_backward",
       Tolerance::products,
       [](Context& c) { return on_two_supports(c, rigid, on_x_axis({0}), matrix(1, {3})); },
       {{3, 1.5}, {4}, {1}},
       rigid_of_each_width},
      {"convolve_deformable and backward",
       Tolerance::products,
       [](Context& c) {
         return on_two_supports(c, deformable, on_x_axis({0.5F}), matrix(1, {1}), on_x_axis({-0.25F}));
       },
       {{4.5}, {0.75, 0.75}, {4.5}, {1}, {2, 0, 0}},
       [](Context& c, const Sample& s) { return on_sample(c, deformable, s, s.weights, 3); }},
      {"convolve_deformable, modulated",
       Tolerance::products,
       [](Context& c) {
         return on_two_supports(c, deformable, on_x_axis({0.25F}), matrix(1, {1}), matrix(4, {0, 0, 0, 0}));
       },
       {{4.5}, {0.75, 0.75}, {4.5}, {1}, {2, 0, 0, 2.25}},
       [](Context& c, const Sample& s) { return on_sample(c, deformable, s, s.weights, 4); }},
      {"deformation_loss",
       Tolerance::sums,
       [](Context& c) { return on_two_supports(c, regularizer, on_x_axis({0}), {}, on_x_axis({0.125F})); },
       {{0.015625, 0}, {0.5, 0, 0}},
       [](Context& c, const Sample& s) { return on_sample(c, regularizer, s, s.weights, 3); }},
      {"convolve_depthwise and backward",
       Tolerance::sums,
       [](Context& c) {
         return on_two_supports(c, depthwise, on_x_axis({0, 0.75F}), matrix(1, {3, 2}));
       },
       {{12}, {3, 1.5}, {2, 3}, {1}, {}},
       [](Context& c, const Sample& s) { return on_sample(c, depthwise, s, depthwise_weights(s), 0); }},
      {"convolve_depthwise, with attention",
       Tolerance::sums,
       [](Context& c) {
         return on_two_supports(c, depthwise, on_x_axis({0, 0.75F}), matrix(1, {3, 2}), matrix(2, {0, 0}));
       },
       {{6}, {1.5, 0.75}, {1, 1.5}, {1}, {1.5, 1.5}},
       [](Context& c, const Sample& s) { return on_sample(c, depthwise, s, depthwise_weights(s), 5); }},
  };
}

}  // namespace kpconv::checks
