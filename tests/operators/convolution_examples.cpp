/// The convolutions and their gradients on inputs whose results are known, and on those that are refused.

#include <kpconv/convolutions.hpp>

#include "operators/convolution_runs.hpp"
#include "operators/devices.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

/// A worked example's layer, or with the prefix "offset_" the one that gives its offsets.
ConvolutionCase layer_of(const Example& example, const std::string& prefix = "") {
  const std::string influence = example.option("influence");
  const std::string bias = prefix + "bias";
  return {example.floats("queries"),
          example.floats("supports"),
          example.ints("neighbors"),
          example.floats(prefix + "kernel_points"),
          std::stod(example.option("extent")),
          {influence == "linear"     ? Influence::linear
           : influence == "gaussian" ? Influence::gaussian
                                     : Influence::constant,
           example.option("aggregation") == "sum" ? Aggregation::sum : Aggregation::closest,
           example.option("count_normalized") == "1"},
          false,
          {example.floats("features"), example.floats(prefix + "weights"),
           example.has(bias) ? example.floats(bias) : Floats()}};
}

Example worked_example(const std::string& name) {
  return Example(golden_file("ops/conv_" + name + ".safetensors"));
}

/// One query at 0 that reads two supports, with one kernel point, a weight of 1 and no offsets yet.
ConvolutionCase deformable_on_axis(float second_support, float kernel_point, double extent,
                                   const Floats& features) {
  return {.queries = on_x_axis({0}),
          .supports = on_x_axis({0, second_support}),
          .table = table({{0, 1}}),
          .kernel_points = on_x_axis({kernel_point}),
          .extent = extent,
          .values = {.features = features, .weights = column({1}), .offsets = on_x_axis({0})}};
}

}  // namespace

TEST_CASE("convolve_backward: the worked examples", "[large]") {
  const std::string name =
      GENERATE("constant_closest", "constant_sum", "count_normalized", "gaussian_closest", "gaussian_sum",
               "linear_closest", "linear_sum", "one_channel_k9", "strided_wide");
  CAPTURE(name);
  const Example example = worked_example(name);
  const ConvolutionCase layer = layer_of(example);
  on_every_device([&](Context& context) {
    const Variables<Floats> found = run_backward(context, layer, example.floats("grad_output"));
    check_close(found.features, example.floats("out_grad_features"));
    check_close(found.weights, example.floats("out_grad_weights"));
    if (example.has("bias")) check_close(found.bias, example.floats("out_grad_bias"));
  });
}

TEST_CASE("convolve_deformable: the worked examples, with gradients and regulariser", "[large]") {
  const std::string name = GENERATE("deformable", "deformable_gaussian", "deformable_modulated_strided");
  CAPTURE(name);
  const Example example = worked_example(name);
  const ConvolutionCase mover = layer_of(example, "offset_");
  ConvolutionCase layer = layer_of(example);
  on_every_device([&](Context& context) {
    layer.values.offsets = run_forward(context, mover);
    Floats moved = example.floats("out_deformed_kernel_points");
    const int64_t size = layer.kernel_points.rows();
    for (int64_t n = 0; n < moved.rows(); ++n) {
      moved.row(n) = layer.kernel_points.row(n % size) +
                     layer.extent * layer.values.offsets.block<1, 3>(n / size, n % size * 3);
    }
    check_close(moved, example.floats("out_deformed_kernel_points"));
    check_close(run_forward(context, layer), example.floats("out"));

    const Variables<Floats> own = run_backward(context, layer, example.floats("grad_output"));
    const Variables<Floats> through_offsets = run_backward(context, mover, own.offsets);
    check_close(own.features + through_offsets.features, example.floats("out_grad_features"));
    check_close(own.weights, example.floats("out_grad_weights"));
    check_close(through_offsets.weights, example.floats("out_grad_offset_weights"));
    check_close(through_offsets.bias, example.floats("out_grad_offset_bias"));

    const RegularizerResult loss =
        run_regularizer(context, layer, std::stod(example.option("repulse_extent")));
    check_close(column({2 * loss.terms(0) + loss.terms(1)}), example.floats("out_regularizer"));
    const Variables<Floats> of_loss = run_backward(context, mover, loss.offset_gradient);
    check_close(of_loss.weights, example.floats("out_regularizer_grad_offset_weights"));
    check_close(of_loss.bias, example.floats("out_regularizer_grad_offset_bias"));
  });
}

TEST_CASE("convolve_deformable: zero offsets, at two scales") {
  for (const float scale : {1.0F, 2.0F}) {
    const ConvolutionCase layer = deformable_on_axis(0.5F * scale, 0.25F * scale, scale, column({2, 4}));
    on_every_device([&](Context& context) {
      check_close(run_forward(context, layer), column({4.5F}));
      check_close(run_regularizer(context, layer, 1.2).terms.transpose(), column({0.125F / 2, 0}));
    });
  }
}

TEST_CASE("convolve_deformable: a neighbour on the kernel point does not pull it") {
  const ConvolutionCase layer = deformable_on_axis(0, 0, 1, column({1, 1}));
  on_every_device([&](Context& context) {
    check_equal(run_forward(context, layer), column({2}));
    const Variables<Floats> found = run_backward(context, layer, column({1}));
    check_equal(found.weights, column({2}));
    check_equal(found.offsets, on_x_axis({0}));
  });
}

TEST_CASE("deformation_loss: kernel points in one place do not push each other") {
  ConvolutionCase layer = deformable_on_axis(0, 0, 1, column({1, 1}));
  layer.kernel_points = on_x_axis({0, 0});
  layer.values.offsets = Floats::Zero(1, 6);
  on_every_device([&](Context& context) {
    const RegularizerResult found = run_regularizer(context, layer, 2);
    check_close(found.terms.transpose(), column({0, 4}));
    check_equal(found.offset_gradient, layer.values.offsets);
  });
}

TEST_CASE("convolve_depthwise: ties, and attention that saturates") {
  const Floats origin = on_x_axis({0});
  const Floats kernel = on_x_axis({0.5F, -0.5F});
  on_every_device([&](Context& context) {
    const auto result = [&](const Floats& attention) {
      return Floats(as_eigen(convolve_depthwise(context, view(origin), view(origin),
                                                view(table({{0, -1, 1}})), view(column({3})), view(kernel),
                                                view(column({10, 20})), 1, {.attention = view(attention)})));
    };
    check_close(result({}), column({15}));
    check_close(result(column({0, 9}).transpose()), column({7.5F}));
    check_close(result(column({1e30F, 0}).transpose()), column({15}));
    CHECK(std::abs(result(column({-1e30F, 0}).transpose())(0)) < 1e-30);
  });
}

TEST_CASE("convolutions: wrong arguments are refused by name") {
  on_every_backend([](Context& context) {
    const auto refused = [&](LayerKind kind, const std::string& part, const auto& spoil) {
      ConvolutionCase layer = random_case(kind, {3, 4, 2, 2, 6, 3});
      Floats gradient = Floats::Zero(3, layer.values.weights.cols());
      Variables<Floats> wanted = layer.values;
      spoil(layer, gradient, wanted);
      check_error(ErrorCode::invalid_argument, {part},
                  [&] { run_backward(context, layer, gradient, Placement::host, &wanted); });
    };
    using enum LayerKind;
    using Case = ConvolutionCase;
    using Wanted = Variables<Floats>;
    const Floats wrong = Floats::Zero(3, 7);
    refused(rigid, "the gradient is [3, 7]", [&](Case&, Floats& gradient, Wanted&) { gradient = wrong; });
    refused(rigid, "gradient of the features", [&](Case&, Floats&, Wanted& out) { out.features = wrong; });
    refused(rigid, "gradient of the weights", [&](Case&, Floats&, Wanted& out) { out.weights = wrong; });
    refused(rigid, "gradient of the bias", [&](Case&, Floats&, Wanted& out) { out.bias = wrong; });
    refused(rigid, "index 9", [&](Case& layer, Floats&, Wanted&) { layer.table(1, 1) = 9; });
    refused(deformable, "gradient of the offsets", [&](Case&, Floats&, Wanted& out) { out.offsets = wrong; });
    refused(deformable, "need 6, or 8", [&](Case& layer, Floats&, Wanted&) { layer.values.offsets = wrong; });
    refused(deformable, "count-normalised",
            [&](Case& layer, Floats&, Wanted&) { layer.options.count_normalized = true; });
    refused(depthwise, "no attention", [&](Case&, Floats&, Wanted& out) { out.attention = wrong; });
    refused(depthwise, "the weights", [&](Case& layer, Floats&, Wanted&) { layer.values.weights = wrong; });
    for (const int64_t columns : {1, 7, 8}) {
      refused(attentive, "divisor of 6",
              [&](Case& layer, Floats&, Wanted&) { layer.values.attention = Floats::Zero(3, columns); });
    }
    check_error(ErrorCode::invalid_argument, {"repulse extent"}, [&] {
      run_regularizer(context, random_case(deformable, {3, 4, 2, 2, 1, 1}), NAN);
    });
  });
}

}  // namespace kpconv::test
