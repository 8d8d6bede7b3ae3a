/// The operators of a rigid network's forward pass.

#include "core/context_state.hpp"
#include "ops/selftest/checks.hpp"

namespace kpconv::checks {
namespace {

Values convolve_small(Context& context, const ConvolveOptions& options) {
  return values_of(convolve(context, on_x_axis({0}), on_x_axis({0, 0.5F, 0.75F}),
                            matrix<int32_t>(4, {0, 1, 2, -1}), matrix(1, {2, -1, 4}), on_x_axis({0}),
                            matrix(1, {1}), 1, options));
}

Values convolve_sample(Context& context, const Sample& s, ConvolveOptions options) {
  options.bias = s.bias;
  return values_of(convolve(context, s.points, s.points, s.table, s.features, s.kernel_points, s.weights,
                            Sample::extent, options));
}

/// Each width has kernels of its own on a GPU, and their first use compares those for tensor cores with their
/// reference kernels.
Values layers_of_each_width(Context& context, const Sample& s) {
  const int64_t rows = 70;
  const View<const float> queries(s.points.data(), rows, 3);
  const View<const int32_t> table(s.table.data(), rows, s.table.cols());
  const View<const float> features(s.features.data(), rows, s.features.cols());
  Values values;
  for (const int64_t outputs : {12, 24, 48, 96, 192}) {
    const auto weights = [&](int64_t depth) {
      return View<const float>(s.wide_weights.data(), depth, outputs);
    };
    const Values layers = values_of(convolve(context, queries, s.points, table, s.features, s.kernel_points,
                                             weights(s.weights.rows()), Sample::extent),
                                    linear(context, features, weights(features.cols)));
    values.insert(values.end(), layers.begin(), layers.end());
  }
  return values;
}

/// Enough points for a GPU to sort and scan in several blocks.
Values subsample_many(Context& context, const Sample& s) {
  const View<const float> points(s.wide_weights.data(), s.wide_weights.size() / 3, 3);
  const auto cells = grid_subsample(context, points, 0.08);
  return values_of(cells.points, cells.inverse);
}

/// The rows that a network searches for, which come in any order.
Values unordered_rows(Context& c, View<const float> points, float radius, int64_t cap) {
  const auto placed = c.to_device(points);
  const int64_t starts[] = {0, points.rows};
  auto table = c.allocate<int32_t>(points.rows, cap);
  state_of(c).backend().search->find_neighbors(
      {{{placed, starts}, {placed, starts}, radius}, RowOrder::any, table});
  auto rows = c.to_host(table.view());
  for (int64_t row = 0; row < points.rows; ++row) std::sort(&rows(row), &rows(row) + cap);
  return values_of(rows);
}

/// A product with all that a network fuses into it.
Values fused_linear(Context& c, View<const float> features, View<const float> weights, View<const float> bias,
                    View<const float> residual, View<const int32_t> residual_rows) {
  Backend& backend = state_of(c).backend();
  auto out = c.allocate<float>(features.rows, weights.cols);
  backend.gemm->linear({c.to_device(features),
                        backend.gemm->pack_weights({c.to_device(weights), 1}),
                        {c.to_device(bias), c.to_device(residual), c.to_device(residual_rows), 0.25F},
                        out});
  return values_of(c.to_host(out.view()));
}

Values winners(Context& c, View<const float> logits) {
  auto out = c.allocate<int32_t>(logits.rows, 1);
  state_of(c).backend().indexing->argmax({c.to_device(logits), out});
  return values_of(c.to_host(out.view()));
}

}  // namespace

std::vector<Check> core_checks() {
  static const ConvolveOptions other_options{Influence::constant, Aggregation::closest, true};
  return {
      {"grid_subsample",
       Tolerance::exact,
       [](Context& c) {
         const auto labels = matrix<int32_t>(1, {7, 1, 4});
         const auto cells = grid_subsample(c, on_x_axis({0.25F, -0.25F, 0.75F}), 1, {.labels = labels});
         return values_of(cells.points, cells.labels, cells.inverse);
       },
       {{-0.25, 0, 0, 0.5, 0, 0}, {1, 4}, {1, 0, 1}},
       [](Context& c, const Sample& s) {
         const auto cells = grid_subsample(c, s.points, 0.2, {s.lengths, s.features});
         return values_of(cells.points, cells.features, cells.inverse);
       }},
      {"grid_subsample, of many points",
       Tolerance::exact,
       [](Context& c) {
         return values_of(grid_subsample(c, on_x_axis({3, 1, 2}), 1).inverse);
       },
       {{2, 0, 1}},
       subsample_many},
      {"radius_search, in any order",
       Tolerance::exact,
       [](Context& c) {
         return unordered_rows(c, on_x_axis({0, 0.5F, 0.75F, 9}), 1, 2);
       },
       {{0, 1, 1, 2, 1, 2, -1, 3}},
       [](Context& c, const Sample& s) { return unordered_rows(c, s.points, Sample::radius, 24); }},
      {"radius_search",
       Tolerance::exact,
       [](Context& c) {
         return values_of(
             radius_search(c, on_x_axis({0, 9}), on_x_axis({0.9F, 0.8F, 0.7F, 0.1F, 0.2F}), 1, 2));
       },
       {{3, 4, -1, -1}},
       [](Context& c, const Sample& s) {
         return values_of(radius_search(c, s.points, s.points, Sample::radius, 24, {s.lengths, s.lengths}));
       }},
      {"convolve",
       Tolerance::products,
       [](Context& c) { return convolve_small(c, {}); },
       {{2.5}},
       [](Context& c, const Sample& s) { return convolve_sample(c, s, {}); }},
      {"convolve, with other options",
       Tolerance::products,
       [](Context& c) { return convolve_small(c, other_options); },
       {{2.5}},
       [](Context& c, const Sample& s) {
         return convolve_sample(c, s, {Influence::gaussian, Aggregation::sum, true});
       }},
      {"max_pool",
       Tolerance::exact,
       [](Context& c) {
         return values_of(max_pool(c, matrix(1, {-3, -1}), matrix<int32_t>(2, {0, 1, 0, -1})));
       },
       {{-1, 0}},
       [](Context& c, const Sample& s) { return values_of(max_pool(c, s.features, s.table)); }},
      {"nearest_upsample",
       Tolerance::exact,
       [](Context& c) {
         return values_of(nearest_upsample(c, matrix(1, {5, 7}), matrix<int32_t>(1, {1, -1, 0})));
       },
       {{7, 0, 5}},
       [](Context& c, const Sample& s) { return values_of(nearest_upsample(c, s.features, s.table)); }},
      {"linear",
       Tolerance::products,
       [](Context& c) {
         return values_of(linear(c, matrix(2, {1, 2}), matrix(2, {1, 2, 3, 4}), matrix(2, {10, 20})));
       },
       {{17, 30}},
       [](Context& c, const Sample& s) {
         return values_of(linear(c, s.features, s.linear_weights, s.bias));
       }},
      {"linear, with a fused residual",
       Tolerance::products,
       [](Context& c) {
         return fused_linear(c, matrix(1, {1, -8}), matrix(1, {2}), matrix(1, {4}), matrix(1, {10, 20}),
                             matrix<int32_t>(1, {1, -1}));
       },
       {{26, -3}},
       [](Context& c, const Sample& s) {
         return fused_linear(c, s.features, s.linear_weights, s.bias, s.gradient,
                             {&s.table(0, 1), Sample::size, 1, s.table.cols()});
       }},
      {"argmax",
       Tolerance::exact,
       [](Context& c) {
         return winners(c, matrix(3, {1, 3, 3, 5, -1, 2}));
       },
       {{1, 0}},
       [](Context& c, const Sample& s) { return winners(c, s.features); }},
      {"layers of each width",
       Tolerance::products,
       [](Context& c) { return convolve_small(c, {}); },
       {{2.5}},
       layers_of_each_width},
      {"global_average",
       Tolerance::sums,
       [](Context& c) {
         return values_of(global_average(c, matrix(1, {1, 2, 6}), {2, 0, 1}));
       },
       {{1.5, 0, 6}},
       [](Context& c, const Sample& s) { return values_of(global_average(c, s.features, s.lengths)); }},
  };
}

}  // namespace kpconv::checks
