#include "operators/devices.hpp"
#include "operators/oracle.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

/// One query at 0, one kernel point at 0, extent 1, weight 1.
float convolve_on_axis(Context& context, const Floats& supports, const Floats& features, const Ints& row,
                       const ConvolveOptions& options = {}) {
  const Floats origin = on_x_axis({0});
  return convolve(context, view(origin), view(supports), view(row), view(features), view(origin),
                  view(column({1})), 1, options)(0);
}

struct Shape {
  int64_t queries, neighbors, kernel_size, inputs, outputs;
};

void check_convolution(const Shape& shape, ConvolveOptions options = {}) {
  CAPTURE(shape.queries, shape.neighbors, shape.kernel_size, shape.inputs, shape.outputs);
  CAPTURE(options.influence, options.aggregation, options.count_normalized);
  const int32_t support_count = 90;
  const Floats queries = random_floats(shape.queries, 3, 0.5F, 1);
  Floats supports = random_floats(support_count, 3, 0.5F, 2);
  supports(3, 1) = NAN;
  supports(4, 2) = INFINITY;
  const Ints neighbors = random_table(shape.queries, shape.neighbors, support_count, 3);
  const Floats features = random_floats(support_count, shape.inputs, 1, 4);
  const Floats kernel = random_floats(shape.kernel_size, 3, 0.6F, 5);
  const Floats weights = random_floats(shape.kernel_size * shape.inputs, shape.outputs, 1, 6);
  const Floats bias = random_floats(1, shape.outputs, 1, 7);
  if (shape.outputs % 2 == 1) options.bias = view(bias);
  const Doubles expected =
      oracle::convolve(queries, supports, neighbors, features, kernel, weights, 0.5, options);
  on_every_device([&](Context& context) {
    check_close(as_eigen(convolve(context, view(queries), view(supports), view(neighbors), view(features),
                                  view(kernel), view(weights), 0.5, options)),
                expected);
  });
}

void check_linear(int64_t rows, int64_t inputs, int64_t outputs) {
  CAPTURE(rows, inputs, outputs);
  const Floats features = random_floats(rows, inputs, 1, 1);
  const Floats weights = random_floats(inputs, outputs, 1, 2);
  const Floats bias = random_floats(outputs % 2 * outputs, outputs % 2, 1, 3);
  const Doubles expected = oracle::linear(features, weights, bias);
  on_every_device([&](Context& context) {
    check_close(as_eigen(linear(context, view(features), view(weights), view(bias))), expected);
  });
}

}  // namespace

TEST_CASE("convolve: both kinds of padding and an index past them") {
  on_every_device([](Context& context) {
    const auto with_row = [&](const Ints& row) {
      return convolve_on_axis(context, on_x_axis({0, 0.5F}), column({2, 4}), row);
    };
    CHECK(with_row(table({{0, 1}})) == 4);
    CHECK(with_row(table({{0, -1}})) == 2);
    CHECK(with_row(table({{0, 2}})) == 2);
    CHECK(with_row(table({{-1, -1}})) == 0);
    check_error(ErrorCode::invalid_argument, {"index 3", "2 supports"}, [&] { with_row(table({{0, 3}})); });
    check_error(ErrorCode::invalid_argument, {"index -2"}, [&] { with_row(table({{-2, 0}})); });
    CHECK(convolve_on_axis(context, Floats(0, 3), Floats(0, 1), table({{-1, 0}})) == 0);
  });
}

TEST_CASE("convolve: count normalisation counts neighbours whose features sum to more than 0") {
  on_every_device([](Context& context) {
    const auto result = [&](const Floats& features, bool normalized) {
      return convolve_on_axis(context, on_x_axis({0, 0.5F, 0.75F}), features, table({{0, 1, 2}}),
                              {.count_normalized = normalized});
    };
    CHECK(result(column({2, -1, 4}), false) == 2.5F);
    CHECK(result(column({2, -1, 4}), true) == 1.25F);
    CHECK(result(column({-2, -1, -4}), false) == -3.5F);
    CHECK(result(column({-2, -1, -4}), true) == -3.5F);
  });
}

TEST_CASE("convolve: closest takes the lowest kernel point on a tie") {
  on_every_device([](Context& context) {
    const Floats origin = on_x_axis({0});
    CHECK(convolve(context, view(origin), view(origin), view(table({{0}})), view(column({1})),
                   view(on_x_axis({1, -1})), view(column({10, 20})), 1,
                   {Influence::constant, Aggregation::closest})(0) == 10);
  });
}

TEST_CASE("convolve: equals the oracle with every option") {
  for (const Influence influence : {Influence::linear, Influence::gaussian, Influence::constant}) {
    for (const Aggregation aggregation : {Aggregation::sum, Aggregation::closest}) {
      for (const bool normalized : {false, true})
        check_convolution({21, 11, 6, 5, 7}, {influence, aggregation, normalized});
    }
  }
  check_convolution({0, 4, 3, 2, 2});
}

TEST_CASE("convolve: equals the oracle at every width", "[large]") {
  for (const Shape& shape :
       {Shape{1, 1, 1, 1, 1}, Shape{130, 25, 15, 1, 16}, Shape{67, 8, 15, 8, 8}, Shape{200, 37, 15, 16, 33},
        Shape{65, 16, 27, 32, 32}, Shape{300, 20, 15, 64, 72}, Shape{40, 30, 43, 121, 3},
        Shape{23, 12, 4, 260, 300}, Shape{9, 700, 15, 3, 5}, Shape{3, 20000, 2, 4, 4}}) {
    check_convolution(shape);
  }
  check_convolution({150, 70, 70, 40, 41}, {Influence::gaussian, Aggregation::closest, true});
}

TEST_CASE("convolve: the worked examples") {
  const std::string name =
      GENERATE("constant_closest", "constant_sum", "count_normalized", "gaussian_closest", "gaussian_sum",
               "linear_closest", "linear_sum", "one_channel_k9", "strided_wide");
  CAPTURE(name);
  const Example example(golden_file("ops/conv_" + name + ".safetensors"));
  const std::string influence = example.option("influence");
  const Floats bias = example.has("bias") ? example.floats("bias") : Floats();
  const ConvolveOptions options{
      influence == "linear"     ? Influence::linear
      : influence == "gaussian" ? Influence::gaussian
                                : Influence::constant,
      example.option("aggregation") == "sum" ? Aggregation::sum : Aggregation::closest,
      example.option("count_normalized") == "1", view(bias)};
  const Floats queries = example.floats("queries");
  const Floats supports = example.floats("supports");
  const Ints neighbors = example.ints("neighbors");
  const Floats features = example.floats("features");
  const Floats kernel = example.floats("kernel_points");
  const Floats weights = example.floats("weights");
  const double extent = std::stod(example.option("extent"));
  check_close(example.floats("out"),
              oracle::convolve(queries, supports, neighbors, features, kernel, weights, extent, options));
  on_every_device([&](Context& context) {
    check_close(as_eigen(convolve(context, view(queries), view(supports), view(neighbors), view(features),
                                  view(kernel), view(weights), extent, options)),
                example.floats("out"));
  });
}

TEST_CASE("max_pool: a short row includes zero") {
  on_every_device([](Context& context) {
    const Floats features = column({-3, -1});
    CHECK(max_pool(context, view(features), view(table({{0, 1, -1}})))(0) == 0);
    CHECK(max_pool(context, view(features), view(table({{0, 1}})))(0) == -1);
    CHECK(max_pool(context, view(features), view(table({{0, 1, -1}})), Padding::ignored)(0) == -1);
    CHECK(max_pool(context, view(features), view(table({{2, -1}})), Padding::ignored)(0) == 0);
  });
}

TEST_CASE("max_pool and nearest_upsample: equal the oracle") {
  for (const auto& [neighbors, channels] : {std::pair{1, 1}, {3, 7}, {19, 32}, {8, 213}}) {
    const Floats features = random_floats(50, channels, 1, 1).array() - 0.8F;
    const Ints rows = random_table(30, neighbors, 50, 2);
    on_every_device([&](Context& context) {
      for (const Padding padding : {Padding::zero, Padding::ignored}) {
        check_equal(as_eigen(max_pool(context, view(features), view(rows), padding)),
                    Floats(oracle::max_pool(features, rows, padding).cast<float>()));
      }
      check_equal(as_eigen(nearest_upsample(context, view(features), view(rows))),
                  Floats(oracle::nearest_upsample(features, rows).cast<float>()));
    });
  }
}

TEST_CASE("linear: equals the oracle") {
  check_linear(0, 3, 3);
  check_linear(1, 1, 1);
  check_linear(37, 19, 35);
}

TEST_CASE("linear: equals the oracle at every width", "[large]") {
  for (int64_t rows = 1; rows <= 9; ++rows) check_linear(rows, 8, 8 * rows);
  check_linear(1000, 32, 3);
  check_linear(205, 300, 257);
}

TEST_CASE("global_average: equals the oracle") {
  const Floats features = random_floats(900, 11, 1, 1).array() + 5;
  for (const Lengths& lengths : {Lengths{}, Lengths{600, 0, 1, 299}}) {
    on_every_device([&](Context& context) {
      check_close(as_eigen(global_average(context, view(features), lengths)),
                  oracle::global_average(features, lengths));
    });
  }
}

TEST_CASE("global_average: a long cloud loses no precision", "[large]") {
  const Floats features = Floats::Constant(2000000, 1, 0.1F);
  on_every_device([&](Context& context) {
    check_close(as_eigen(global_average(context, view(features))), column({0.1F}));
  });
}

}  // namespace kpconv::test
