/// The back ends' methods that only training uses.

#include "operators/devices.hpp"
#include "operators/layer_oracle.hpp"
#include "operators/placed.hpp"

namespace kpconv::test {
namespace {

using oracle::in_double;

void check_transpose(int64_t count, int64_t rows, int64_t cols) {
  CAPTURE(count, rows, cols);
  const Floats matrices = random_floats(count * rows, cols, 1, 1);
  Floats expected(count * cols, rows);
  for (int64_t row = 0; row < matrices.rows(); ++row) {
    for (int64_t c = 0; c < cols; ++c) expected(row / rows * cols + c, row % rows) = matrices(row, c);
  }
  on_every_device([&](Context& context) {
    for (const int64_t gap : {0, 3}) {
      Result out(context, in_double(expected), {gap});
      backend_of(context).gemm->transpose({*Placed(context, matrices, gap), count, *out});
      check_equal(out.check(), expected);
    }
  });
}

void check_copy(int64_t rows, int64_t cols, int64_t first, int64_t count) {
  const Floats from = random_floats(rows, cols, 1, 1);
  on_every_device([&](Context& context) {
    for (const Layout layout : layouts) {
      Result out(context, in_double(from.middleCols(first, count)), layout);
      backend_of(context).indexing->copy_columns({*Placed(context, from, layout.gap), first, out.target()});
      out.check();
    }
  });
}

struct ProductCase {
  ProductCase(int64_t rows, int64_t left, int64_t right)
      : a(random_floats(rows, left, 1, 1)),
        b(random_floats(rows, right, 1, 2)),
        expected(oracle::multiply_transposed(in_double(a), in_double(b))) {}

  Floats run(Context& context, int64_t gap) const {
    Result out(context, expected, {gap});
    backend_of(context).gemm->multiply_transposed({*Placed(context, a, gap), *Placed(context, b, gap), *out});
    return out.check();
  }

  Floats a;
  Floats b;
  Doubles expected;
};

struct LossCase {
  LossCase(int64_t rows, int32_t classes, float reach = 3)
      : logits(random_floats(rows, classes, reach, 1)),
        labels(random_table(rows, 1, classes, 2)),
        weights(random_floats(1, classes, 0.5F, 3).array() + 1),
        loss(oracle::cross_entropy(in_double(logits), labels, in_double(weights))),
        gradient(oracle::cross_entropy_backward(in_double(logits), labels, in_double(weights))) {}

  std::vector<Floats> run(Context& context, int64_t gap) const {
    Result found_loss(context, loss);
    Result found_gradient(context, gradient, {gap});
    backend_of(context).training->cross_entropy({*Placed(context, logits, gap), *Placed(context, labels, gap),
                                                 *Placed(context, weights), *found_loss, *found_gradient});
    return {found_loss.check(), found_gradient.check()};
  }

  Floats logits;
  Ints labels;
  Floats weights;
  Doubles loss;
  Doubles gradient;
};

template <class Case>
void check_with_gaps(const Case& test) {
  on_every_device([&](Context& context) {
    for (const int64_t gap : {0, 3}) test.run(context, gap);
  });
}

void check_adam(int64_t rows, int64_t cols) {
  const AdamStep step{
      .first_beta = 0.8F, .second_beta = 0.9F, .decay = 0.95F, .rate = 0.3F, .epsilon = 0.05F};
  const Floats gradient = random_floats(rows, cols, 1, 1);
  const Floats start[] = {random_floats(rows, cols, 1, 2), random_floats(rows, cols, 1, 3).cwiseAbs(),
                          random_floats(rows, cols, 1, 4)};
  Doubles expected[] = {in_double(start[0]), in_double(start[1]), in_double(start[2])};
  for (int64_t i = 0; i < gradient.size(); ++i) {
    const double g = gradient(i);
    const double m = expected[0](i) = 0.8 * expected[0](i) + 0.2 * g;
    const double v = expected[1](i) = 0.9 * expected[1](i) + 0.1 * g * g;
    expected[2](i) = 0.95 * expected[2](i) - 0.3 * m / (std::sqrt(v) + 0.05);
  }
  on_every_device([&](Context& context) {
    Placed<float> state[] = {{context, start[0]}, {context, start[1]}, {context, start[2]}};
    backend_of(context).training->adam_step(
        {step, *Placed(context, gradient), *state[0], *state[1], *state[2]});
    for (int i = 0; i < 3; ++i) check_close(state[i].read(), expected[i]);
  });
}

}  // namespace

TEST_CASE("transpose and copy_columns: move each value") {
  check_transpose(3, 5, 7);
  check_transpose(1, 1, 1);
  check_copy(9, 13, 2, 10);
  check_copy(0, 3, 1, 2);
}

TEST_CASE("transpose and copy_columns: large matrices", "[large]") {
  check_transpose(15, 32, 48);
  check_transpose(2, 301, 77);
  check_copy(900, 100, 31, 61);
}

TEST_CASE("multiply_transposed: equals the oracle") {
  check_with_gaps(ProductCase(0, 3, 2));
  check_with_gaps(ProductCase(1, 1, 1));
  check_with_gaps(ProductCase(37, 11, 19));
}

TEST_CASE("multiply_transposed: equals the oracle at every width", "[large]") {
  for (const auto& [rows, left, right] : {std::array{20001, 8, 8},
                                          {9000, 32, 3},
                                          {3000, 1, 32},
                                          {1300, 67, 48},
                                          {203, 130, 257},
                                          {600, 128, 64}}) {
    CAPTURE(rows, left, right);
    check_with_gaps(ProductCase(rows, left, right));
  }
}

TEST_CASE("cross_entropy: the gradient is that of finite differences, and ignored rows have none") {
  LossCase test(21, 5);
  const auto loss = [&](const Doubles& logits) {
    return oracle::cross_entropy(logits, test.labels, in_double(test.weights));
  };
  test.gradient = oracle::differentiate(loss, in_double(test.logits), Doubles::Ones(1, 1));
  check_with_gaps(test);
  test.gradient = Doubles();
  check_with_gaps(test);
}

TEST_CASE("cross_entropy: no rows, one class, and logits whose powers overflow") {
  check_with_gaps(LossCase(0, 3));
  check_with_gaps(LossCase(3, 1));
  check_with_gaps(LossCase(9, 4, 1e4F));
}

TEST_CASE("cross_entropy: a logit that is not a number shows in the loss, unless its row is ignored") {
  Floats logits = Floats::Zero(2, 3);
  logits(1, 2) = NAN;
  on_every_device([&](Context& context) {
    for (const int32_t label : {0, -1}) {
      Placed loss(context, column({0}));
      backend_of(context).training->cross_entropy({*Placed(context, logits),
                                                   *Placed(context, table({{0}, {label}})),
                                                   *Placed<float>(context, Floats::Ones(1, 3)),
                                                   *loss,
                                                   {}});
      CHECK(std::isnan(loss.read()(0)) == (label == 0));
    }
  });
}

TEST_CASE("cross_entropy: many rows and many classes", "[large]") {
  check_with_gaps(LossCase(9001, 13));
  check_with_gaps(LossCase(130, 300));
}

TEST_CASE("adam_step: follows its formula") {
  check_adam(3, 9);
  check_adam(0, 4);
}

TEST_CASE("adam_step: many values", "[large]") { check_adam(301, 77); }

TEST_CASE("training operators: threads change no bit", "[large]") {
  const ProductCase product(5000, 70, 24);
  check_same_on_any_threads([&](Context& context) { return std::vector{product.run(context, 0)}; });
  const LossCase loss(9001, 7);
  check_same_on_any_threads([&](Context& context) { return loss.run(context, 0); });
}

TEST_CASE("set loss: is minus the logarithm of the set's probability") {
  Floats sets(2, 3);
  sets << 0, 1, 0, 2, 0, 2;
  // The first row's probabilities are 1/8, 4/8 and 3/8. Beside the others, the last one's set rounds to 0.
  Floats logits(4, 3);
  logits << 0, std::log(4.0F), std::log(3.0F), 7, 8, 9, 7, 8, 9, -200, 200, -200;
  Doubles gradient(4, 3);
  gradient << 2 * (0.125 - 0.25), 2 * 0.5, 2 * (0.375 - 0.75), 0, 0, 0, 0, 0, 0, -1, 2, -1;
  on_every_backend([&](Context& context) {
    for (const auto& [rows, expected] : {std::pair(3, 2 * std::log(2)), std::pair(4, 800.0)}) {
      Result loss(context, Doubles::Constant(1, 1, expected));
      Result by_logits(context, gradient.topRows(rows), {.gap = 2});
      backend_of(context).training->set_cross_entropy(
          {*Placed(context, Floats(logits.topRows(rows)), 1),
           *Placed(context, Ints(table({{1}, {-1}, {2}, {1}}).topRows(rows))), *Placed(context, sets), *loss,
           *by_logits});
      loss.check();
      by_logits.check();
    }
  });
}

}  // namespace kpconv::test
