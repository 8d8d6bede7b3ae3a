/// The public calls of `layers.hpp`.

#include <kpconv/layers.hpp>

#include "operators/devices.hpp"
#include "operators/layer_oracle.hpp"
#include "operators/oracle.hpp"
#include "operators/placed.hpp"

namespace kpconv::test {
namespace {

using oracle::differentiate;
using oracle::in_double;

View<float> room(Floats& matrix) { return {matrix.data(), matrix.rows(), matrix.cols()}; }

Floats unwritten(int64_t rows, int64_t cols) { return Floats::Constant(rows, cols, NAN); }

/// `call` must give `expected`, in host memory and in the device's with a stride.
void check_result(Context& context, const Doubles& expected, const std::function<void(View<float>)>& call) {
  Floats on_host = unwritten(expected.rows(), expected.cols());
  call(room(on_host));
  Result on_device(context, expected, {.gap = 2});
  call(*on_device);
  check_equal(on_host, on_device.check());
}

/// The same for each gradient alone, and for all at once.
void check_gradients(Context& context, const std::array<Doubles, 3>& expected,
                     const std::function<void(const LayerGradients&)>& call) {
  check_result(context, expected[0], [&](View<float> out) { call({.features = out}); });
  check_result(context, expected[1], [&](View<float> out) { call({.weights = out}); });
  check_result(context, expected[2], [&](View<float> out) { call({.bias = out}); });
  std::array<Floats, 3> found;
  for (int i = 0; i < 3; ++i) found[i] = unwritten(expected[i].rows(), expected[i].cols());
  call({room(found[0]), room(found[1]), room(found[2])});
  for (int i = 0; i < 3; ++i) check_close(found[i], expected[i]);
}

struct NormInputs {
  oracle::Norm as_oracle(int64_t measured_groups, const Doubles& given_moments = {}) const {
    return {in_double(features), measured_groups, given_moments, in_double(weights), in_double(bias), {},
            options.epsilon};
  }

  std::array<Doubles, 3> gradients(const oracle::Norm& norm) const {
    const auto of = [&](Doubles oracle::Norm::*input) {
      return differentiate(norm, input, in_double(gradient));
    };
    return {of(&oracle::Norm::features), of(&oracle::Norm::weight), of(&oracle::Norm::bias)};
  }

  Floats features = random_floats(9, 6, 2, 1);
  Floats weights = random_floats(1, 6, 1, 2);
  Floats bias = random_floats(1, 6, 1, 3);
  Floats gradient = random_floats(9, 6, 1, 4);
  NormOptions options{view(weights), {bias.data(), 6, 1}, 0.1};
};

/// The oracles of these layers take floats, so they are differentiated with a step that floats hold. That is
/// exact for a layer that is linear within the step.
Doubles by_whole_steps(const std::function<Doubles(const Floats&)>& layer, const Floats& at,
                       const Floats& upstream) {
  const Doubles before = layer(at);
  Doubles gradient = Doubles::Zero(at.rows(), at.cols());
  for (int64_t i = 0; i < at.size(); ++i) {
    Floats moved = at;
    moved(i) += 1e-5F;
    const Doubles after = layer(moved);
    for (int64_t j = 0; j < after.size(); ++j) gradient(i) += (after(j) - before(j)) * upstream(j);
    gradient(i) /= static_cast<double>(moved(i)) - at(i);
  }
  return gradient;
}

}  // namespace

TEST_CASE("group_norm: equals the oracle and its finite differences") {
  const NormInputs in;
  const oracle::Norm norm = in.as_oracle(2);
  on_every_backend([&](Context& context) {
    Placed features(context, in.features, 1);
    check_result(context, oracle::normalize(norm),
                 [&](View<float> out) { group_norm(context, *features, 2, in.options, out); });
    check_result(context, oracle::normalize({in_double(in.features), 3}),
                 [&](View<float> out) { group_norm(context, view(in.features), 3, {}, out); });
    check_gradients(context, in.gradients(norm), [&](const LayerGradients& out) {
      group_norm_backward(context, *features, 2, in.options, view(in.gradient), out);
    });
  });
}

TEST_CASE("batch_norm: equals the oracle and its finite differences") {
  const NormInputs in;
  const Floats moments = random_floats(2, 6, 0.5F, 5).array() + 1;
  const View<const float> mean(moments.data(), 1, 6);
  const View<const float> variance(moments.data() + 6, 6, 1);
  const oracle::Norm norm = in.as_oracle(0, in_double(moments));
  on_every_backend([&](Context& context) {
    check_result(context, oracle::normalize(norm), [&](View<float> out) {
      batch_norm(context, view(in.features), mean, variance, in.options, out);
    });
    check_gradients(context, in.gradients(norm), [&](const LayerGradients& out) {
      batch_norm_backward(context, view(in.features), mean, variance, in.options, view(in.gradient), out);
    });
  });
}

TEST_CASE("batch_norm_training: equals the oracle and its finite differences") {
  const NormInputs in;
  const oracle::Norm norm = in.as_oracle(6);
  on_every_backend([&](Context& context) {
    check_result(context, oracle::normalize(norm), [&](View<float> out) {
      batch_norm_training(context, view(in.features), {}, in.options, out);
    });
    check_gradients(context, in.gradients(norm), [&](const LayerGradients& out) {
      batch_norm_training_backward(context, view(in.features), in.options, view(in.gradient), out);
    });
  });
}

TEST_CASE("batch_norm_training: the running values move toward the mean and the unbiased variance") {
  on_every_backend([](Context& context) {
    Floats mean = column({11});
    Placed variance(context, column({3}));
    Floats out = unwritten(3, 1);
    batch_norm_training(context, view(column({1, 2, 6})), {room(mean), *variance, 0.25}, {}, room(out));
    check_close(mean, column({9}));
    check_close(variance.read(), column({4}));
  });
}

TEST_CASE("batch_norm_training: one point gives the bias, and fewer than two leave the running values") {
  on_every_device([](Context& context) {
    const Floats bias = column({2});
    for (const int64_t rows : {0, 1}) {
      const Floats features = Floats::Constant(rows, 1, 7);
      Floats mean = column({11});
      Floats variance = column({3});
      Floats out = unwritten(rows, 1);
      batch_norm_training(context, view(features), {room(mean), room(variance)}, {.bias = view(bias)},
                          room(out));
      check_equal(out, Floats::Constant(rows, 1, 2));
      CHECK(mean(0) == 11);
      CHECK(variance(0) == 3);
      Floats weights = unwritten(1, 1);
      batch_norm_training_backward(context, view(features), {}, view(features), {room(out), room(weights)});
      CHECK(weights(0) == 0);
      // The two terms that cancel are each 7 / sqrt(epsilon), or 2,214.
      if (rows == 1) CHECK(std::abs(out(0)) < 1e-3F);
    }
  });
}

TEST_CASE("pool_cells: the mean is that of grid_subsample, and the gradients those of finite differences") {
  Floats points = random_floats(20, 3, 1, 1);
  points(4, 1) = NAN;
  const Floats features = random_floats(20, 3, 1, 2);
  on_every_backend([&](Context& context) {
    const auto cells = grid_subsample(context, view(points), 1, {.features = view(features)});
    const Ints inverse = as_eigen(cells.inverse);
    const int64_t count = cells.points.rows();
    const Floats gradient = random_floats(count, 3, 1, 3);
    for (const CellPooling pooling : {CellPooling::max, CellPooling::mean}) {
      const bool max = pooling == CellPooling::max;
      const auto layer = [&](const Doubles& x) {
        return oracle::pool_cells(x, inverse, count, max ? Reduction::max : Reduction::mean);
      };
      check_result(
          context, max ? layer(in_double(features)) : in_double(as_eigen(cells.features)),
          [&](View<float> out) { pool_cells(context, view(features), cells.inverse, pooling, out); });
      check_result(
          context, differentiate(layer, in_double(features), in_double(gradient)), [&](View<float> out) {
            pool_cells_backward(context, view(features), cells.inverse, pooling, view(gradient), out);
          });
    }
  });
}

TEST_CASE("pool_cells: with no cells the gradient is zero") {
  on_every_backend([](Context& context) {
    Floats out = unwritten(1, 1);
    pool_cells_backward(context, view(column({5})), view(table({{-1}})), CellPooling::max, view(Floats(0, 1)),
                        room(out));
    CHECK(out(0) == 0);
  });
}

TEST_CASE("max_pool_backward: a tie goes to the lowest support, and to padding last") {
  on_every_device([](Context& context) {
    const auto check = [&](const Floats& features, const Ints& row, Padding padding, const Floats& expected) {
      Floats out = unwritten(2, 1);
      max_pool_backward(context, view(features), view(row), padding, view(column({5})), room(out));
      check_equal(out, expected);
    };
    check(column({-3, -1}), table({{0, 1, -1}}), Padding::zero, column({0, 0}));
    check(column({-3, -1}), table({{0, 1}}), Padding::zero, column({0, 5}));
    check(column({-3, -1}), table({{0, 1, 2}}), Padding::ignored, column({0, 5}));
    check(column({-3, 0}), table({{-1, 0, 1}}), Padding::zero, column({0, 5}));
    check(column({2, 2}), table({{1, 0, 0}}), Padding::zero, column({5, 0}));
  });
}

TEST_CASE("simple layers: the gradients are those of finite differences") {
  const Floats features = random_floats(9, 5, 1, 1);
  const Ints rows = random_table(14, 3, 9, 2);
  const Floats gradient = random_floats(14, 5, 1, 3);
  const Floats upstream = gradient.topRows(3);
  const Lengths lengths{6, 0, 3};
  on_every_backend([&](Context& context) {
    const auto pool = [&](const Floats& x) { return oracle::max_pool(x, rows, Padding::zero); };
    check_result(context, by_whole_steps(pool, features, gradient), [&](View<float> out) {
      max_pool_backward(context, view(features), view(rows), Padding::zero, view(gradient), out);
    });
    const auto upsample = [&](const Floats& x) { return oracle::nearest_upsample(x, rows); };
    check_result(context, by_whole_steps(upsample, features, gradient), [&](View<float> out) {
      nearest_upsample_backward(context, view(rows), view(gradient), out);
    });
    const auto average = [&](const Floats& x) { return oracle::global_average(x, lengths); };
    check_result(context, by_whole_steps(average, features, upstream),
                 [&](View<float> out) { global_average_backward(context, lengths, view(upstream), out); });
  });
}

TEST_CASE("linear_backward: the gradients are those of finite differences") {
  for (const int64_t rows : {9, 0}) {
    const Floats features = random_floats(rows, 5, 1, 1);
    const Floats weights = random_floats(5, 7, 1, 2);
    const Floats bias = random_floats(1, 7, 1, 3);
    const Floats gradient = random_floats(rows, 7, 1, 4);
    const std::array expected{
        by_whole_steps([&](const Floats& x) { return oracle::linear(x, weights, bias); }, features, gradient),
        by_whole_steps([&](const Floats& w) { return oracle::linear(features, w, bias); }, weights, gradient),
        by_whole_steps([&](const Floats& b) { return oracle::linear(features, weights, b); }, bias,
                       gradient)};
    on_every_backend([&](Context& context) {
      check_gradients(context, expected, [&](const LayerGradients& out) {
        linear_backward(context, view(features), view(weights), view(gradient), out);
      });
    });
  }
}

TEST_CASE("layers: bad arguments are refused before anything is written") {
  const Floats zeros = Floats::Zero(4, 6);
  const View<const float> x = view(zeros);
  const View<const float> six(zeros.data(), 1, 6);
  const View<const float> five(zeros.data(), 1, 5);
  const Ints cells = table({{0}, {1}, {-1}, {4}});
  Floats written = unwritten(5, 6);
  const View<float> out(written.data(), 4, 6);
  const View<float> row(&written(4, 0), 1, 6);
  const View<float> short_row(row.data, 1, 5);
  on_every_backend([&](Context& c) {
    const auto refused = [&](std::initializer_list<std::string> parts, const std::function<void()>& call) {
      check_error(ErrorCode::invalid_argument, parts, call);
      CHECK(written.array().isNaN().all());
    };
    refused({"6 channels", "4 groups"}, [&] { group_norm(c, x, 4, {}, out); });
    refused({"0 groups"}, [&] { group_norm_backward(c, x, 0, {}, x, {out}); });
    refused({"epsilon", "0"}, [&] { group_norm(c, x, 2, {.epsilon = 0}, out); });
    refused({"the weights", "[1, 5]"}, [&] { group_norm(c, x, 2, {five}, out); });
    refused({"the gradient", "[1, 6]"}, [&] { group_norm_backward(c, x, 2, {}, six, {out}); });
    refused({"the gradient of the bias"}, [&] { group_norm_backward(c, x, 2, {}, x, {out, {}, short_row}); });
    refused({"running mean and variance"}, [&] { batch_norm(c, x, six, {}, {}, out); });
    refused({"the running variance", "[1, 5]"}, [&] { batch_norm(c, x, six, five, {}, out); });
    refused({"both"}, [&] { batch_norm_training(c, x, {row}, {}, out); });
    refused({"momentum", "1.5"}, [&] { batch_norm_training(c, x, {row, row, 1.5}, {}, out); });
    refused({"the output"}, [&] { batch_norm_training(c, x, {row, row}, {}, short_row); });
    refused({"row 3", "cell 4", "4 cells"}, [&] { pool_cells(c, x, view(cells), CellPooling::max, out); });
    refused({"row 1", "1 cells"},
            [&] { pool_cells_backward(c, x, view(cells), CellPooling::mean, six, out); });
    refused({"unknown pooling"}, [&] { pool_cells(c, x, view(cells), static_cast<CellPooling>(2), out); });
    refused({"the gradient"}, [&] { max_pool_backward(c, x, view(cells), Padding::zero, six, out); });
    refused({"2^31"}, [&] { max_pool_backward(c, x, {cells.data(), 1 << 24, 128}, Padding::zero, x, out); });
    refused({"row 3", "index 4"}, [&] { nearest_upsample_backward(c, view(cells), x, row); });
    refused({"the gradient of the weights"}, [&] {
      linear_backward(c, {x.data, 4, 1}, six, x, {.weights = out, .bias = row});
    });
    refused({"sum to 3", "4 points"}, [&] { global_average_backward(c, {3}, six, out); });
  });
}

}  // namespace kpconv::test
