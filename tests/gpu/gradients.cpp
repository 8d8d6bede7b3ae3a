// The smallest layers that cross the borders of the gradient kernels, so that Oclgrind sees those too.

#include "gpu/gpus.hpp"
#include "gpu/layer_results.hpp"

namespace kpconv::test {
namespace {

void check_on_gpus(LayerKind kind, const LayerShape& shape) {
  const ConvolutionCase layer = random_case(kind, shape);
  on_every_gpu([&](Context& context, gpu::GpuBackend& /*backend*/) { check_results(context, layer); });
}

}  // namespace

TEST_CASE("gradients: more readers than mask bits and several slices of queries") {
  using namespace gpu;
  check_on_gpus(LayerKind::rigid, {2 * min_split_k_tiles * TILE_K(32) + 1, 2, 2, 1, 2, 2});
}

TEST_CASE("gradients: offsets with more inputs than a tile and more neighbours than mask bits") {
  check_on_gpus(LayerKind::modulated, {2, 3, gpu::mask_bits + 1, 1, GRADIENT_COLUMNS + 1, 2});
}

TEST_CASE("gradients: a depthwise layer with more kernel points than one launch sums") {
  check_on_gpus(LayerKind::attentive, {20, 9, 6, gpu::depthwise_points + 20, 4, 2});
}

}  // namespace kpconv::test
