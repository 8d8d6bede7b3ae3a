/// The CPU's GEMMs in 16-bit integers, which a model uses under `Precision::fast`.

#include "core/context_state.hpp"
#include "operators/devices.hpp"
#include "operators/oracle.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

View<float> room(Floats& matrix) { return {matrix.data(), matrix.rows(), matrix.cols()}; }

PackedMatrix pack(Context& context, const Floats& weights, int64_t kernel_size = 1) {
  return state_of(context).backend().gemm->pack_weights(
      {.weights = view(weights), .kernel_size = kernel_size, .for_inference = true});
}

Floats linear(Context& context, const Floats& features, const Floats& weights,
              const Epilogue& epilogue = {}) {
  Floats out(features.rows(), weights.cols());
  state_of(context).backend().gemm->linear({view(features), pack(context, weights), epilogue, room(out)});
  return out;
}

/// Runs `check` with each instruction set that has such GEMMs.
void in_fixed_point(const std::function<void(Context&)>& check) {
  int count = 0;
  on_every_instruction_set({.precision = Precision::fast}, [&](Context& context) {
    const bool rounds = pack(context, Floats::Ones(64, 64)).fixed_point;
    if (context.device().name == "CPU with AVX2") REQUIRE(rounds);
    if (rounds) check(context);
    count += rounds ? 1 : 0;
  });
  if (count == 0) skip("this processor has no GEMMs in fixed point");
}

/// Each row's largest error may be 2⁻¹⁰ of its largest value.
void check_rows(const Floats& found, const Doubles& expected) {
  const Doubles errors = (found.cast<double>() - expected).cwiseAbs();
  REQUIRE(errors.allFinite());
  const Doubles slack = expected.cwiseAbs().rowwise().maxCoeff() / 1024 - errors.rowwise().maxCoeff();
  CHECK(slack.minCoeff() >= 0);
}

/// Powers of ten from `10^-reach` to `10^reach`.
Eigen::VectorXf scales(int64_t count, float reach, unsigned seed) {
  return Eigen::pow(10.0F, random_floats(count, 1, reach, seed).array());
}

}  // namespace

TEST_CASE("fixed point: a linear layer keeps ten bits, with its epilogue") {
  const auto [rows, inputs, outputs] = GENERATE(std::array{1, 64, 32}, std::array{203, 32, 80},
                                                std::array{29, 96, 48}, std::array{101, 1024, 272});
  const Floats features = random_floats(rows, inputs, 1, 1);
  const Floats weights = random_floats(inputs, outputs, 1, 2);
  const Floats bias = random_floats(1, outputs, 1, 3);
  const Floats residual = random_floats(rows, outputs, 1, 4);
  const Doubles sums = oracle::linear(features, weights, bias) + residual.cast<double>();
  in_fixed_point([&](Context& context) {
    CHECK(pack(context, weights).fixed_point);
    check_rows(linear(context, features, weights, {view(bias), view(residual), {}, 0.5F}),
               sums.cwiseMax(0.5 * sums));
  });
}

TEST_CASE("fixed point: a convolution keeps ten bits") {
  const auto [inputs, outputs] = GENERATE(std::pair(32, 64), std::pair(128, 144));
  const Floats points = random_floats(150, 3, 0.5F, 1);
  const Ints neighbors = oracle::radius_search(points, points, 0.4, 20);
  const Floats kernel = random_floats(7, 3, 0.2F, 2);
  const Floats features = random_floats(150, inputs, 1, 3);
  const Floats weights = random_floats(7 * inputs, outputs, 1, 4);
  in_fixed_point([&](Context& context) {
    const PackedMatrix packed = pack(context, weights, 7);
    CHECK(packed.fixed_point);
    Floats out(150, weights.cols());
    state_of(context).backend().convolution->convolve(
        {{{view(points), view(points), view(neighbors), view(kernel), 0.3F}, view(features), &packed},
         room(out)});
    check_rows(out, oracle::convolve(points, points, neighbors, features, kernel, weights, 0.3, {}));
  });
}

TEST_CASE("fixed point: no row, input or output loses bits to a larger one") {
  const Floats features = random_floats(40, 128, 1, 1);
  const Floats weights = random_floats(128, 64, 1, 2);
  const Eigen::VectorXf of_rows = scales(40, 5, 3);
  const Eigen::VectorXf of_inputs = scales(128, 5, 4);
  const Eigen::VectorXf of_outputs = scales(64, 5, 5);
  in_fixed_point([&](Context& context) {
    const Floats found = linear(context, of_rows.asDiagonal() * features * of_inputs.asDiagonal(),
                                of_inputs.cwiseInverse().asDiagonal() * weights * of_outputs.asDiagonal());
    check_rows(of_rows.cwiseInverse().asDiagonal() * found * of_outputs.cwiseInverse().asDiagonal(),
               oracle::linear(features, weights, {}));
  });
}

TEST_CASE("fixed point: the largest factors and sums do not overflow") {
  const Floats weights = GENERATE(Floats(Floats::Constant(256, 256, -3)), Floats(Floats::Identity(256, 256)));
  const Floats features = weights.topRows(9);
  in_fixed_point([&](Context& context) {
    check_rows(linear(context, features, weights), oracle::linear(features, weights, {}));
  });
}

TEST_CASE("fixed point: zeros stay zeros, and a row that is too large or not finite spoils itself alone") {
  Floats features = random_floats(5, 64, 1, 1);
  Floats weights = random_floats(64, 64, 1, 2);
  features.row(0).setZero();
  weights.row(7).setZero();
  weights.col(9).setZero();
  const Doubles expected = oracle::linear(features.topRows(2), weights, {});
  features(2, 3) = NAN;
  features(3, 40) = -INFINITY;
  features(4, 0) = 1e30F;
  in_fixed_point([&](Context& context) {
    const Floats found = linear(context, features, weights);
    check_rows(found.topRows(2), expected);
    CHECK(found(1, 9) == 0);
    CHECK_FALSE(found.bottomRows(3).array().isFinite().any());
  });
}

TEST_CASE("fixed point: threads change no bit, and the standard precision does without it") {
  const Floats features = random_floats(700, 96, 1, 1);
  const Floats weights = random_floats(96, 400, 1, 2);
  Context one(ContextOptions{.device = "cpu", .threads = 1, .precision = Precision::fast});
  Context several(ContextOptions{.device = "cpu", .threads = 3, .precision = Precision::fast});
  check_equal(linear(several, features, weights), linear(one, features, weights));
  Context standard("cpu");
  CHECK_FALSE(pack(standard, weights).fixed_point);
}

}  // namespace kpconv::test
