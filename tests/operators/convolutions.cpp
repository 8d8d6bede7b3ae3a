/// Every kind of convolution and its gradients, against the oracle.

#include <kpconv/convolutions.hpp>

#include "core/context_state.hpp"
#include "operators/convolution_runs.hpp"
#include "operators/devices.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

using enum LayerKind;

constexpr LayerKind all_kinds[] = {rigid, deformable, modulated, depthwise, attentive};
constexpr Influence all_influences[] = {Influence::linear, Influence::gaussian, Influence::constant};
constexpr double repulse_extent = 1.2;

/// Calls `visit(name, variable of each...)`.
template <class Visit, class... Sets>
void for_each_variable(const Visit& visit, Sets&... sets) {
  visit("features", sets.features...);
  visit("weights", sets.weights...);
  visit("bias", sets.bias...);
  visit("offsets", sets.offsets...);
  visit("attention", sets.attention...);
}

Floats gradient_for(const ConvolutionCase& layer) {
  return random_floats(layer.queries.rows(), layer.values.weights.cols(), 1, 10);
}

using Differentiate = Variables<Doubles> (*)(const ConvolutionCase&, const Floats&);

void check_layer(const ConvolutionCase& layer, Differentiate differentiate, Placement placement) {
  const Floats gradient = gradient_for(layer);
  const Doubles result = oracle::convolve(layer);
  const Variables<Doubles> slopes = differentiate(layer, gradient);
  on_every_device([&](Context& context) {
    check_close(run_forward(context, layer, placement), result);
    const Variables<Floats> found = run_backward(context, layer, gradient, placement);
    for_each_variable(
        [](const char* name, const Floats& one, const Doubles& expected) {
          CAPTURE(name);
          check_close(one, expected);
        },
        found, slopes);
  });
}

void check_shape(LayerKind kind, const LayerShape& shape, const ConvolveOptions& options = {}) {
  CAPTURE(kind, shape.queries, shape.supports, shape.neighbors, shape.kernel_size, shape.inputs,
          shape.outputs);
  check_layer(random_case(kind, shape, options), oracle::gradients, Placement::strided);
}

void check_options(LayerKind kind, const ConvolveOptions& options) {
  CAPTURE(kind, options.influence, options.aggregation, options.count_normalized);
  check_layer(random_case(kind, {9, 11, 7, 4, 6, 3}, options), oracle::differences, Placement::host);
}

void check_regularizer(LayerKind kind, const LayerShape& shape) {
  CAPTURE(kind, shape.queries, shape.supports, shape.kernel_size);
  const ConvolutionCase layer = random_case(kind, shape);
  const oracle::Regularizer expected = oracle::deformation_loss(layer, repulse_extent);
  on_every_device([&](Context& context) {
    const RegularizerResult found = run_regularizer(context, layer, repulse_extent, Placement::strided);
    for (int term = 0; term < 2; ++term)
      check_close(found.terms.col(term), Doubles(expected.terms.col(term)));
    check_close(found.offset_gradient, expected.offset_gradient);
  });
}

/// Each gradient takes another way when it is the only one.
void check_one_at_a_time(LayerKind kind, const LayerShape& shape) {
  CAPTURE(kind, shape.inputs, shape.outputs);
  const ConvolutionCase layer = random_case(kind, shape, {.count_normalized = kind == rigid});
  const Floats gradient = gradient_for(layer);
  const Variables<Doubles> slopes = oracle::gradients(layer, gradient);
  on_every_device([&](Context& context) {
    Variables<Floats> wanted;
    Variables<Floats> found;
    for_each_variable(
        [&](const char* name, const Floats& values, Floats& asked, const Floats& one,
            const Doubles& expected) {
          if (values.size() == 0) return;
          CAPTURE(name);
          asked = values;
          found = run_backward(context, layer, gradient, Placement::strided, &wanted);
          asked = Floats();
          check_close(one, expected);
        },
        layer.values, wanted, found, slopes);
  });
}

}  // namespace

TEST_CASE("convolve_backward: equals finite differences with every option") {
  for (const Influence influence : all_influences) {
    for (const Aggregation aggregation : {Aggregation::sum, Aggregation::closest}) {
      for (const bool normalized : {false, true}) check_options(rigid, {influence, aggregation, normalized});
    }
  }
}

TEST_CASE("convolve_deformable: equals the oracle and its finite differences with every option") {
  for (const Influence influence : all_influences) {
    for (const Aggregation aggregation : {Aggregation::sum, Aggregation::closest}) {
      for (const LayerKind kind : {deformable, modulated}) check_options(kind, {influence, aggregation});
    }
  }
}

TEST_CASE("convolve_depthwise: equals the oracle and its finite differences with every option") {
  for (const Influence influence : all_influences) {
    for (const LayerKind kind : {depthwise, attentive}) check_options(kind, {influence});
  }
}

TEST_CASE("deformation_loss: equals the oracle and its finite differences") {
  check_regularizer(deformable, {9, 11, 5, 4, 1, 1});
  check_regularizer(modulated, {8, 11, 3, 17, 1, 1});
  check_regularizer(deformable, {3, 0, 2, 3, 1, 1});
  check_regularizer(deformable, {0, 5, 2, 3, 1, 1});
}

TEST_CASE("deformation_loss: equals the oracle on many rows", "[large]") {
  check_regularizer(modulated, {300, 200, 40, 15, 1, 1});
}

TEST_CASE("convolutions: no queries, or no supports") {
  for (const LayerKind kind : all_kinds) {
    check_shape(kind, {0, 5, 3, 2, 4, 2});
    check_shape(kind, {3, 0, 3, 2, 4, 2});
  }
}

TEST_CASE("convolutions: each gradient alone") {
  for (const LayerKind kind : {rigid, modulated, attentive}) check_one_at_a_time(kind, {8, 7, 5, 3, 6, 2});
}

TEST_CASE("convolutions: each gradient alone, in wide layers", "[large]") {
  check_one_at_a_time(rigid, {1100, 900, 20, 15, 1, 16});
  check_one_at_a_time(rigid, {230, 100, 12, 5, 70, 150});
  check_one_at_a_time(modulated, {40, 50, 12, 3, 20, 140});
}

TEST_CASE("convolve_backward: equals the oracle at every width", "[large]") {
  for (const LayerShape& shape :
       {LayerShape{1, 1, 1, 1, 1, 1}, LayerShape{130, 600, 25, 15, 1, 16}, LayerShape{600, 530, 8, 15, 8, 8},
        LayerShape{200, 90, 37, 15, 16, 33}, LayerShape{65, 70, 16, 27, 32, 32},
        LayerShape{300, 410, 20, 15, 64, 72}, LayerShape{40, 30, 30, 43, 121, 3},
        LayerShape{23, 40, 12, 4, 260, 300}, LayerShape{9, 90, 700, 15, 3, 5}}) {
    check_shape(rigid, shape);
  }
  check_shape(rigid, {150, 90, 70, 70, 40, 41}, {Influence::gaussian, Aggregation::closest, true});
  check_shape(rigid, {70, 90, 20, 15, 7, 6}, {Influence::gaussian});
}

TEST_CASE("convolve_deformable: equals the oracle at every width", "[large]") {
  check_shape(deformable, {1, 1, 1, 1, 1, 1});
  check_shape(deformable, {130, 530, 40, 15, 8, 8});
  check_shape(modulated, {70, 60, 90, 16, 32, 33});
  check_shape(modulated, {210, 40, 6, 3, 70, 130});
  check_shape(modulated, {30, 50, 33, 19, 17, 5}, {Influence::gaussian, Aggregation::closest});
}

TEST_CASE("convolve_depthwise: equals the oracle at every width", "[large]") {
  check_shape(depthwise, {1, 1, 1, 1, 1, 0});
  check_shape(depthwise, {600, 300, 20, 43, 64, 0});
  check_shape(depthwise, {50, 60, 100, 15, 117, 0});
  check_shape(attentive, {30, 40, 12, 43, 64, 4});
  for (const int64_t groups : {1, 5, 18, 90}) check_shape(attentive, {20, 30, 9, 3, 90, groups});
}

TEST_CASE("convolutions: supports that thousands of queries read", "[large]") {
  for (const LayerKind kind : all_kinds) check_shape(kind, {1500, 3, 16, 2, 12, 3});
  check_shape(rigid, {1500, 3, 16, 2, 12, 12});
}

TEST_CASE("convolutions: most neighbours beyond the kernel's reach", "[large]") {
  for (const LayerKind kind : {rigid, deformable}) {
    ConvolutionCase layer = random_case(kind, {70, 200, 90, 5, 12, 12});
    layer.supports *= 3;
    check_layer(layer, oracle::gradients, Placement::host);
  }
}

TEST_CASE("convolutions: the same bits on any number of threads", "[large]") {
  for (const LayerKind kind : all_kinds) {
    for (const LayerShape& shape :
         {LayerShape{2500, 2100, 20, 15, 8, 4}, LayerShape{1100, 1300, 9, 5, 32, 16},
          LayerShape{60, 70, 9, 3, 272, 136}}) {
      const ConvolutionCase layer = random_case(kind, shape);
      std::vector<Floats> first;
      on_several_thread_counts([&](Context& context) {
        std::vector<Floats> results{run_forward(context, layer)};
        Variables<Floats> slopes = run_backward(context, layer, gradient_for(layer));
        for_each_variable([&](const char* /*name*/, const Floats& one) { results.push_back(one); }, slopes);
        if (layer.values.offsets.size() > 0) results.push_back(run_regularizer(context, layer, 1).terms);
        if (first.empty()) first = results;
        for (size_t i = 0; i < results.size(); ++i) check_equal(results[i], first[i]);
      });
    }
  }
}

TEST_CASE("convolutions: a back end adds a gradient to what is there") {
  for (const LayerKind kind : {rigid, deformable, depthwise}) {
    CAPTURE(kind);
    const ConvolutionCase layer = random_case(kind, {7, 6, 4, 3, 5, 2});
    const Floats gradient = gradient_for(layer);
    on_every_backend([&](Context& context) {
      Backend& backend = state_of(context).backend();
      const auto queries = context.to_device(view(layer.queries));
      const auto supports = context.to_device(view(layer.supports));
      const auto neighbors = context.to_device(view(layer.table));
      const auto kernel = context.to_device(view(layer.kernel_points));
      const auto features = context.to_device(view(layer.values.features));
      const auto weights = context.to_device(view(layer.values.weights));
      const auto incoming = context.to_device(view(gradient));
      auto offsets = context.to_device(view(layer.values.offsets));
      auto sum = context.to_device(view(layer.values.features));
      const KernelGeometry geometry{queries, supports, neighbors, kernel, 0.5F};
      const Cells readers = backend.indexing->reverse_table({neighbors, supports.rows()});
      if (kind == depthwise) {
        backend.convolution->convolve_depthwise_backward({{geometry, features, weights},
                                                          backend.convolution->link_closest(geometry),
                                                          &readers,
                                                          incoming,
                                                          {{sum, true}}});
      } else {
        Convolution convolution{{queries, supports, neighbors, kernel, 0.5F}, features};
        convolution.offsets = offsets;
        backend.convolution->convolve_backward({convolution, weights, &readers, incoming, {{sum, true}}});
      }
      check_close(as_eigen(context.to_host(sum.view())), Doubles(oracle::gradients(layer, gradient).features +
                                                                 layer.values.features.cast<double>()));
      if (kind != deformable) return;

      auto terms = context.allocate<float>(1, 2);
      auto offset_sum = context.to_device(view(layer.values.offsets));
      backend.convolution->deformation_loss({geometry, offsets, 1, 3, terms, {offset_sum, true}});
      check_close(as_eigen(context.to_host(offset_sum.view())),
                  Doubles(3 * oracle::deformation_loss(layer, 1).offset_gradient +
                          layer.values.offsets.cast<double>()));
    });
  }
}

}  // namespace kpconv::test
