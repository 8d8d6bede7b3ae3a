/// The back ends' norms.

#include "operators/devices.hpp"
#include "operators/layer_oracle.hpp"
#include "operators/placed.hpp"

namespace kpconv::test {
namespace {

using oracle::in_double;

/// The optional parts of a norm.
enum Part { measured = 1, given = 2, weight = 4, bias = 8, residual = 16, activation = 32 };
constexpr int all_parts = measured | weight | bias | residual | activation;

Floats in_float(const Doubles& values) { return values.cast<float>(); }

struct NormCase {
  NormCase(int64_t rows, int64_t channels, int64_t group_count, int parts)
      : groups(group_count), gradient(random_floats(rows, channels, 1, 1)) {
    const auto random = [&](int part, int64_t height, unsigned seed) {
      return (parts & part) != 0 ? in_double(random_floats(height, channels, 1, seed)) : Doubles();
    };
    norm = {.features = in_double(random_floats(rows, channels, 2, 2).array() + 0.7F),
            .measured_groups = (parts & measured) != 0 ? groups : 0,
            .given_moments =
                (parts & given) != 0 ? in_double(random_floats(2, groups, 0.4F, 3).array() + 1) : Doubles(),
            .weight = random(weight, 1, 4),
            .bias = random(bias, 1, 5),
            .residual = random(residual, rows, 6),
            .epsilon = 0.01,
            .negative_slope = (parts & activation) != 0 ? 0.1 : 1};
    result = oracle::normalize(norm);
    gradients = oracle::normalize_backward(norm, in_double(gradient));
  }

  int64_t groups;
  Floats gradient;
  oracle::Norm norm;
  Doubles result;
  oracle::NormGradients gradients;
};

struct PlacedNorm {
  PlacedNorm(Context& context, const NormCase& test, int64_t gap)
      : features(context, in_float(test.norm.features), gap),
        moments(
            context,
            test.norm.measured_groups > 0 ? Floats::Zero(2, test.groups) : in_float(test.norm.given_moments),
            gap),
        weights(context, in_float(test.norm.weight)),
        biases(context, in_float(test.norm.bias)),
        residuals(context, in_float(test.norm.residual), gap),
        signs(context, test.norm.negative_slope == 1 ? Floats() : in_float(test.result), gap),
        gradient(context, test.gradient, gap),
        norm{*features,
             *moments,
             test.norm.measured_groups > 0,
             static_cast<float>(test.norm.epsilon),
             *weights,
             *biases,
             *residuals,
             static_cast<float>(test.norm.negative_slope)} {
    if (norm.measured) backend_of(context).norms->measure_groups({*features, *moments});
  }

  Placed<float> features, moments, weights, biases, residuals, signs, gradient;
  Normalization norm;
};

std::vector<Floats> run(Context& context, const NormCase& test, Layout layout) {
  PlacedNorm in(context, test, layout.gap);
  if (in.norm.measured) check_close(in.moments.read(), oracle::moments(test.norm.features, test.groups));
  Result result(context, test.result, {layout.gap});
  backend_of(context).norms->normalize({in.norm, *result});

  Result features(context, test.gradients.features, layout);
  Result residuals(context, test.gradients.residual, layout);
  Result weights(context, in.norm.weight.present() ? test.gradients.weight : Doubles());
  Result biases(context, test.gradients.bias);
  in.norm.residual = {};
  if (!in.norm.weight.present() && !in.norm.moments.present()) in.norm.features = {};
  backend_of(context).norms->normalize_backward(
      {in.norm, *in.signs, *in.gradient, {features.target(), residuals.target(), *weights, *biases}});
  return {result.check(), features.check(), residuals.check(), weights.check(), biases.check()};
}

void check_norm(int64_t rows, int64_t channels, int64_t groups, int parts = all_parts) {
  CAPTURE(rows, channels, groups, parts);
  const NormCase test(rows, channels, groups, parts);
  on_every_device([&](Context& context) {
    for (const Layout layout : layouts) run(context, test, layout);
  });
}

}  // namespace

TEST_CASE("normalize: each part alone and all together") {
  for (const int parts : std::initializer_list<int>{0, measured, given, weight, bias, residual, activation,
                                                    all_parts, all_parts - measured + given})
    check_norm(11, 6, 2, parts);
}

TEST_CASE("normalize: no rows and one row") {
  check_norm(0, 6, 3);
  check_norm(1, 6, 2);
}

TEST_CASE("normalize: equals the oracle at every width", "[large]") {
  for (const int64_t channels : {1, 3, 8, 13, 16, 24, 32, 63, 64, 77, 512}) {
    check_norm(20011 / channels, channels, channels);
    check_norm(37, channels, 1, all_parts - measured + given);
  }
  check_norm(700, 96, 32);
  check_norm(700, 96, 1);
}

TEST_CASE("normalize: the gradients are those of finite differences") {
  NormCase test(7, 6, 3, all_parts);
  const Doubles upstream = in_double(test.gradient);
  test.gradients = {oracle::differentiate(test.norm, &oracle::Norm::features, upstream),
                    oracle::differentiate(test.norm, &oracle::Norm::residual, upstream),
                    oracle::differentiate(test.norm, &oracle::Norm::weight, upstream),
                    oracle::differentiate(test.norm, &oracle::Norm::bias, upstream)};
  on_every_device([&](Context& context) { run(context, test, {}); });
}

TEST_CASE("normalize: in place") {
  const NormCase test(19, 8, 4, all_parts);
  on_every_device([&](Context& context) {
    for (const bool first : {true, false}) {
      PlacedNorm forward(context, test, 0);
      Placed<float>& out = first ? forward.features : forward.residuals;
      backend_of(context).norms->normalize({forward.norm, *out});
      check_close(out.read(), test.result);

      PlacedNorm in(context, test, 0);
      Result other(context, first ? test.gradients.residual : test.gradients.features, {.add = true});
      decltype(NormalizeBackwardArgs::out) targets{{*in.gradient}, other.target()};
      if (!first) std::swap(targets.features, targets.residual);
      backend_of(context).norms->normalize_backward({in.norm, *in.signs, *in.gradient, targets});
      check_close(in.gradient.read(), first ? test.gradients.features : test.gradients.residual);
      other.check();
    }
  });
}

TEST_CASE("normalize: the slope applies to the gradient where the result is zero") {
  on_every_device([](Context& context) {
    Placed result(context, column({0, 1, -1, -0.0F}));
    Placed gradient(context, column({4, 4, 4, 4}));
    backend_of(context).norms->normalize_backward(
        {{.negative_slope = 0.25F}, *result, *gradient, {{*gradient}}});
    check_equal(gradient.read(), column({1, 4, 1, 1}));
  });
}

TEST_CASE("measure_groups: a large mean or a far first row hides no variance", "[large]") {
  Floats features = random_floats(200000, 4, 0.02F, 1).array() + 5000;
  features(0, 3) = 0;
  for (const int64_t groups : {4, 2}) {
    const Doubles expected = oracle::moments(in_double(features), groups);
    on_every_device([&](Context& context) {
      Result moments(context, expected);
      backend_of(context).norms->measure_groups({*Placed(context, features), *moments});
      const Floats found = moments.check();
      for (int64_t group = 0; group < groups; ++group) {
        CHECK(std::abs(found(0, group) - expected(0, group)) <= 1e-3);
        CHECK(std::abs(found(1, group) / expected(1, group) - 1) <= 1e-3);
      }
    });
  }
}

TEST_CASE("normalize: neither threads nor strides change a bit on the CPU", "[large]") {
  for (const int64_t channels : {8, 70}) {
    const NormCase test(60000 / channels + 1, channels, 2, all_parts);
    check_same_on_any_threads([&](Context& context) { return run(context, test, {context.threads() % 2}); });
  }
}

}  // namespace kpconv::test
