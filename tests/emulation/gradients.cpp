// The tensor-core kernels of deformable layers and of gradients, and their fallback.

#include <algorithm>

#include "core/context_state.hpp"
#include "emulation/emulated_runtime.hpp"
#include "gpu/layer_results.hpp"
#include "gpu/operators/tiling.hpp"

namespace kpconv::test {

using emulation::EmulatedGpu;
using emulation::Fault;

TEST_CASE("deformable layers and gradients keep three products in every tile at either precision") {
  EmulatedGpu card(GENERATE(Precision::standard, Precision::fast));
  for (const auto& [inputs, outputs] : {std::pair{3, 16}, {21, 40}, {70, 100}, {130, 9}}) {
    CAPTURE(inputs, outputs);
    check_results(card.context, random_case(LayerKind::modulated, {70, 50, 9, 3, inputs, outputs}));
  }
  CHECK(card.warnings.empty());
  // The portable kernels ran only as reference kernels.
  const auto check_launches = [&](const std::string& kernel) {
    CAPTURE(kernel);
    CHECK(card.launches[kernel] == 1);
    CHECK(card.launches["tf32x3_" + kernel] > 1);
  };
  for (const auto& shape : gpu::tile_shapes)
    check_launches("general_convolve_" + std::to_string(shape.columns));
  for (const auto& shape : gpu::gradient_shapes)
    check_launches("weight_gradient_" + std::to_string(shape.columns));
  check_launches("offset_gradient_64");
}

TEST_CASE("a gradient kernel with the wrong layout gives way to its reference kernel") {
  EmulatedGpu card(Precision::standard, Fault::b_k_adjacent);
  check_results(card.context, random_case(LayerKind::deformable, {40, 50, 9, 3, 5, 7}));
  for (const std::string columns : {"32", "64"}) {
    const auto names_shape = [&](const std::string& warning) {
      return warning.starts_with("the tensor-core gradient kernels for tiles of " + columns);
    };
    CHECK(std::ranges::count_if(card.warnings, names_shape) == 1);
  }
}

TEST_CASE("a back end's gradients read nothing back") {
  EmulatedGpu card(Precision::standard, Fault::none, false);
  Backend& backend = state_of(card.context).backend();
  const ConvolutionCase layer = random_case(LayerKind::modulated, {40, 50, 9, 3, 5, 7});
  // The emulation's device memory is the host's.
  Convolution convolution{
      {view(layer.queries), view(layer.supports), view(layer.table), view(layer.kernel_points), 0.5F},
      view(layer.values.features)};
  convolution.offsets = view(layer.values.offsets);
  Variables<Floats> out = layer.values;
  const Cells readers =
      backend.indexing->reverse_table({convolution.geometry.table, convolution.geometry.supports.rows});
  backend.convolution->convolve_backward(
      {convolution,
       view(layer.values.weights),
       &readers,
       view(result_gradient(layer)),
       {{output(out.features)}, output(out.weights), output(out.offsets)}});
  check_close(out.offsets, oracle::gradients(layer, result_gradient(layer)).offsets);
  CHECK(card.read_backs == 0);
}

}  // namespace kpconv::test
