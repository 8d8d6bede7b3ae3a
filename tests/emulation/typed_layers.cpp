// CUDA's own layers, in every tile shape and type, against the oracle.

#include "cuda/operators/typed_kernels.hpp"
#include "emulation/emulated_runtime.hpp"
#include "operators/sixteen_bits.hpp"

namespace kpconv::test {
namespace {

using emulation::EmulatedGpu;
using emulation::Fault;

/// Afterwards the card's counts hold nothing of the check.
cuda::TypedKernels& trusted(EmulatedGpu& card, ElementType type) {
  auto& typed = dynamic_cast<cuda::TypedKernels&>(*backend_of(card.context).typed);
  CAPTURE(card.warnings);
  REQUIRE(typed.supports(type));
  card.launches.clear();
  card.read_backs = 0;
  return typed;
}

int portable_layers(const EmulatedGpu& card) {
  int count = 0;
  for (const auto& [name, launches] : card.launches) count += name.starts_with("tf32") ? launches : 0;
  return count;
}

}  // namespace

TEST_CASE("typed: every tile shape equals the oracle") {
  const ElementType type = GENERATE(from_range(all_types));
  EmulatedGpu card({}, {.shared_bytes = 227 << 10});
  cuda::TypedKernels& typed = trusted(card, type);
  for (const cuda::TileShape& shape : std::span(typed.kernels.shapes, typed.kernels.shape_count)) {
    typed.forced_shape = &shape;
    // Sizes that vectors can move, and sizes that they cannot, over more than one tile each way.
    for (const int odd : {0, 1}) {
      CAPTURE(name_of(type), shape.name, odd);
      const int64_t rows = shape.rows + 5;
      const int64_t outputs = shape.columns + 8 - odd;
      const int64_t inputs = (shape.channels == 8 || shape.channels == 16 ? shape.channels : 40) - 3 * odd;
      const int width = shape.channels == 0 ? 0 : 19 + 16 * odd;
      REQUIRE(&typed.shape_for(static_cast<cuda::Storage>(type), rows, inputs, outputs, width) == &shape);
      if (width == 0) {
        check_typed_linear(card.context, rows, inputs, outputs, type, odd, false);
      } else {
        check_typed_convolution(card.context,
                                random_case(LayerKind::rigid, {rows, 50, width, 15 + odd, inputs, outputs}),
                                type, odd, false);
      }
    }
  }
  CHECK(card.launches["typed_convolve"] + card.launches["typed_linear"] == 2 * typed.kernels.shape_count);
  CHECK(card.launches["widen_rows"] + card.launches["narrow_rows"] + portable_layers(card) == 0);
}

TEST_CASE("typed: each influence, the widest table and depthwise layers equal the oracle") {
  const ElementType type = GENERATE(from_range(all_types));
  EmulatedGpu card;
  trusted(card, type);
  for (const Influence influence : {Influence::linear, Influence::gaussian, Influence::constant})
    check_typed_convolution(
        card.context, random_case(LayerKind::rigid, {20, 200, 128, 1, 33, 70}, {influence}), type, 0, false);
  for (const LayerKind kind : {LayerKind::depthwise, LayerKind::attentive}) {
    for (const int64_t channels : {6, 16})
      check_typed_convolution(card.context, random_case(kind, {40, 50, 9, 43, channels, 2}), type, 0, false);
  }
  CHECK(card.launches["typed_convolve"] == 3);
  CHECK(card.launches["typed_convolve_depthwise"] == 4);
}

TEST_CASE("typed: gradients equal the oracle") {
  const ElementType type = GENERATE(from_range(all_types));
  EmulatedGpu card;
  trusted(card, type);
  // The first has two splits. In the second, a support has more readers than a tile lists at once.
  for (const LayerShape& shape : {LayerShape{150, 170, 7, 15, 3, 9},
                                  {90, 6, 5, 16, 16, 40},
                                  {40, 50, 20, 15, 37, 30},
                                  {40, 50, 9, 3, 32, 72}}) {
    CAPTURE(name_of(type), shape.inputs);
    check_typed_convolution(card.context, random_case(LayerKind::rigid, shape), type, shape.inputs % 2, true);
    check_typed_linear(card.context, shape.queries, shape.inputs, shape.outputs, type, shape.inputs % 2,
                       true);
  }
  CHECK(card.launches["typed_convolution_gradient"] == 4);
  CHECK(card.launches["typed_linear_gradient"] == 4);
  CHECK(card.launches["typed_convolve"] == 8);
  CHECK(portable_layers(card) == 0);
  // In float32, this weight gradient does not fit the card's shared memory.
  check_typed_convolution(card.context, random_case(LayerKind::rigid, {20, 200, 128, 2, 33, 5}), type, 0,
                          true);
}

TEST_CASE("typed: a layer and its gradients repeat their bits and wait for nothing") {
  EmulatedGpu card(ContextOptions{.defer_table_checks = true});
  trusted(card, ElementType::float32);
  Context& context = card.context;
  const ConvolutionCase given = random_case(LayerKind::rigid, {300, 300, 9, 15, 8, 8});
  const auto placed = [&](const auto& matrix) { return context.to_device(view(matrix)); };
  const auto run = [&] {
    std::array results{context.allocate<float>(300, 8), context.allocate<float>(300, 8),
                       context.allocate<float>(120, 8)};
    const auto [queries, supports, kernel] =
        std::tuple(placed(given.queries), placed(given.supports), placed(given.kernel_points));
    const auto [rows, x, weights] =
        std::tuple(placed(given.table), placed(given.values.features), placed(given.values.weights));
    card.read_backs = 0;
    convolve(context, queries, supports, rows, x, kernel, weights, given.extent, {}, results[0]);
    convolve_backward(context, queries, supports, rows, x, kernel, weights, given.extent, {}, results[0],
                      {results[1], results[2]});
    CHECK(card.read_backs == 0);
    std::vector<Floats> found;
    for (auto& result : results) found.emplace_back(as_eigen(context.to_host(result.view())));
    return found;
  };
  CHECK(run() == run());
}

TEST_CASE("typed: a deferred check reports a bad index once at the next call or wait") {
  EmulatedGpu card(ContextOptions{.defer_table_checks = true}, {.typed_kernels = GENERATE(true, false)});
  Context& context = card.context;
  const auto x = context.to_device(view(column({1, 2})));
  const auto good = context.to_device(view(table({{1, 2}})));
  const auto bad = context.to_device(view(table({{0, -5}})));
  CHECK(context.to_host(max_pool(context, x, bad).view())(0) == 1);
  check_error(ErrorCode::invalid_argument, {"earlier call", "index -5", "to 2"},
              [&] { max_pool(context, x, good); });
  max_pool(context, x, good);
  max_pool(context, x, bad);
  check_error(ErrorCode::invalid_argument, {"index -5"}, [&] { context.synchronize(); });
  context.synchronize();
  // A handle promises a check, and a table on the host is checked at once.
  check_error(ErrorCode::invalid_argument, {"row 0", "-5"}, [&] { NeighborTable(context, bad, 2); });
  check_error(ErrorCode::invalid_argument, {"row 0", "-5"}, [&] {
    max_pool(context, x, view(table({{0, -5}})));
  });
}

TEST_CASE("typed: kernels that differ from the portable ones give way to those") {
  EmulatedGpu card({}, {.fault = GENERATE(Fault::a_registers_swapped, Fault::b_k_adjacent,
                                          Fault::c_columns_apart, Fault::two_bits_fewer)});
  for (const ElementType type : all_types)
    check_typed_convolution(card.context, random_case(LayerKind::rigid, {20, 30, 9, 3, 5, 7}), type, 0, true);
  REQUIRE_FALSE(card.warnings.empty());
  CHECK(card.warnings[0].starts_with("CUDA's own kernel for tiles of 32x16x8 in float32 differs"));
  CHECK(card.launches["typed_convolve"] == 1);
}

}  // namespace kpconv::test
