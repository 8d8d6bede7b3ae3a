/// The methods of a back end that only training calls.

#include <cmath>

#include "core/context_state.hpp"
#include "core/views.hpp"
#include "ops/selftest/checks.hpp"

namespace kpconv::checks {
namespace {

Array<float> on_host(Context& c, const Array<float>& array) { return c.to_host(array.view()); }

Values loss(Context& c, View<const float> logits, View<const int32_t> labels, View<const float> weights) {
  auto sum = c.allocate<float>(1, 1);
  auto gradient = c.allocate<float>(logits.rows, logits.cols);
  state_of(c).backend().training->cross_entropy(
      {c.to_device(logits), c.to_device(labels), c.to_device(weights), sum, gradient});
  return values_of(on_host(c, sum), on_host(c, gradient));
}

Values sample_loss(Context& c, const Sample& s) {
  constexpr int32_t classes = 7;
  Array<int32_t> labels(Sample::size, 1);
  for (int32_t row = 0; row < Sample::size; ++row) labels(row) = row % (classes + 1) - 1;
  return loss(c, corner(s.features, Sample::size, classes), labels, matrix(classes, {1, 2, 3, 4, 3, 2, 1}));
}

/// The first step, from moments of zero.
Values adam(Context& c, View<const float> gradient, View<const float> start) {
  Array<float> zeros = like(start);
  std::ranges::fill(zeros, 0.0F);
  auto first = c.to_device(zeros.view());
  auto second = c.to_device(zeros.view());
  auto values = c.to_device(start);
  state_of(c).backend().training->adam_step(
      {{.first_beta = 0.5F, .second_beta = 0.75F, .decay = 0.5F, .rate = 3, .epsilon = 1},
       c.to_device(gradient),
       first,
       second,
       values});
  return values_of(on_host(c, first), on_host(c, second), on_host(c, values));
}

/// A sum with an activation, whose gradient is added to a copy of some columns.
Values residual(Context& c, View<const float> features, View<const float> wider) {
  Backend& backend = state_of(c).backend();
  const auto x = c.to_device(features);
  auto other = c.allocate<float>(features.rows, features.cols);
  auto result = c.allocate<float>(features.rows, features.cols);
  backend.indexing->copy_columns({c.to_device(wider), 1, {other}});
  const Normalization sum{.features = x, .residual = other, .negative_slope = 0.25F};
  backend.norms->normalize({sum, result});
  backend.norms->normalize_backward({sum, result, x, {.residual = {other, true}}});
  return values_of(on_host(c, result), on_host(c, other));
}

}  // namespace

std::vector<Check> training_checks() {
  return {
      {"cross-entropy",
       Tolerance::sums,
       [](Context& c) {
         return loss(c, matrix(2, {3, 3, 1, 5}), matrix<int32_t>(1, {1, -1}), matrix(2, {1, 2}));
       },
       {{2 * std::log(2)}, {1, -1, 0, 0}},
       sample_loss},
      {"Adam's step",
       Tolerance::sums,
       [](Context& c) { return adam(c, matrix(1, {4}), matrix(1, {10})); },
       {{2}, {4}, {3}},
       [](Context& c, const Sample& s) {
         return adam(c, corner(s.gradient, Sample::size, s.features.cols()), s.features);
       }},
      {"residual sum and backward",
       Tolerance::sums,
       [](Context& c) {
         return residual(c, matrix(1, {2, -8}), matrix(2, {0, 1, 0, 4}));
       },
       {{3, -1}, {3, 2}},
       [](Context& c, const Sample& s) { return residual(c, s.features, s.gradient); }},
  };
}

}  // namespace kpconv::checks
