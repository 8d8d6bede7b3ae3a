#include <algorithm>
#include <limits>

#include "core/fail.hpp"
#include "gpu/gpu_backend.hpp"

namespace kpconv::gpu {
namespace {

static_assert(static_cast<int>(Influence::linear) == 0 && static_cast<int>(Influence::gaussian) == 1,
              "gpu/kernels/aggregate.cl has these values");

/// Kernels count a layer's sizes in `int`, with room to round them up.
int layer_size(int64_t size) {
  if (size > int64_t{1} << 30) {
    fail(ErrorCode::unsupported, "a layer with a size of {} is too large for a GPU; use the CPU", size);
  }
  return static_cast<int>(size);
}

const TileShape& shape_of(const PackedWeights& weights) { return tile_shapes[shape_index(weights.outputs)]; }

int steps_of(const PackedWeights& weights) {
  const int columns = shape_of(weights).columns;
  const int64_t depth = weights.kernel_size * round_up(weights.inputs, 4 * UNIT_QUADS(columns));
  return static_cast<int>(divide_up(layer_size(depth), STEP_DEPTH(columns)));
}

/// The kernels' OUTPUT_PARAMETERS.
auto output_arguments(const int32_t* divisors, const Epilogue& epilogue, View<float> out) {
  return std::tuple(divisors, epilogue.bias.data, epilogue.residual, rows_of(epilogue.residual),
                    epilogue.residual_rows, epilogue.negative_slope, out, rows_of(out), layer_size(out.cols));
}

}  // namespace

struct GpuBackend::Layer {
  View<const float> features;
  const PackedWeights& weights;
  const Epilogue& epilogue;
  View<float> out;
  const int32_t* divisors = nullptr;
  int64_t neighbors = 0;
};

// A coarse level has too few tiles to fill a GPU. Slices of the depth repeat none of the aggregation, as
// narrower tiles would, and their sums take a few megabytes at most.
template <class... Leading>
void GpuBackend::launch_layer(Kernel kernel, const Layer& layer, const Leading&... leading) {
  const View<float> out = layer.out;
  const int columns = shape_of(layer.weights).columns;
  const int64_t tiles = divide_up(out.rows, TILE_ROWS(columns)) * divide_up(out.cols, columns);
  if (tiles == 0) return;
  const int steps = steps_of(layer.weights);
  const int64_t most_slices =
      std::max<int64_t>(std::min(wanted_groups / tiles, int64_t{steps} / fewest_slice_steps), 1);
  const int slice_steps = std::max(static_cast<int>(divide_up(steps, most_slices)), 1);
  const int slices = std::max(static_cast<int>(divide_up(steps, slice_steps)), 1);

  const int64_t multiply_adds = TILE_ROWS(columns) * columns * STEP_DEPTH(columns) / group_size;
  const Groups groups{.count = tiles * slices, .steps = slice_steps * (multiply_adds + 64 * layer.neighbors)};
  const auto product = std::tuple(layer.features, layer_size(layer.weights.inputs), layer.weights.data.data(),
                                  steps, slice_steps);
  const auto output = output_arguments(layer.divisors, layer.epilogue, out);
  if (slices == 1) return launch(kernel, groups, leading..., product, output);

  auto sums = allocate<float>(slices * out.rows, round_up(out.cols, 4));
  const View<float> first_slice(sums.data(), out.rows, sums.cols(), Memory::device);
  launch(kernel, groups, leading..., product, output_arguments(nullptr, {}, first_slice));
  launch(Kernel::add_slices, covering(out.rows * sums.cols() / 4), sums, slices, output);
}

PackedWeights GpuBackend::pack_weights(View<const float> weights, int64_t kernel_size) {
  return pack_weights_for(product_for(weights.cols), weights, kernel_size);
}

void GpuBackend::linear(View<const float> features, const PackedWeights& weights, const Epilogue& epilogue,
                        View<float> out) {
  linear_with(product_for(weights.outputs), features, weights, epilogue, out);
}

void GpuBackend::convolve(const Convolution& convolution, View<float> out) {
  convolve_with(product_for(convolution.weights->outputs), convolution, out);
}

PackedWeights GpuBackend::pack_weights_for(Product product, View<const float> weights, int64_t kernel_size) {
  PackedWeights packed{.kernel_size = kernel_size,
                       .inputs = kernel_size == 0 ? 0 : weights.rows / kernel_size,
                       .outputs = weights.cols};
  const int columns = shape_of(packed).columns;
  const int steps = steps_of(packed);
  packed.data = allocate<float>(divide_up(packed.outputs, columns) * steps * STEP_DEPTH(columns), columns);
  const int64_t size = packed.data.size();
  launch(Kernel::pack_weights, covering(size), weights, layer_size(kernel_size), layer_size(packed.inputs),
         layer_size(packed.outputs), steps, columns, size, packed.data);
  if (product != Product::portable) {
    auto fragments = allocate<float>(packed.data.rows(), columns);
    launch(Kernel::pack_fragments, covering(size / 4), packed.data, columns, size / 4, fragments);
    packed.data = std::move(fragments);
  }
  return packed;
}

void GpuBackend::linear_with(Product product, View<const float> features, const PackedWeights& weights,
                             const Epilogue& epilogue, View<float> out) {
  launch_layer(shape_of(weights).linear[static_cast<size_t>(product)], {features, weights, epilogue, out});
}

void GpuBackend::convolve_with(Product product, const Convolution& convolution, View<float> out) {
  const PackedWeights& weights = *convolution.weights;
  const View<const float> features = convolution.features;
  const auto edges = std::tuple(convolution.queries, convolution.supports, rows_of(convolution.supports),
                                convolution.table, layer_size(convolution.table.cols));

  Array<int32_t> divisors;
  if (convolution.count_normalized) {
    const auto flags = allocate<int32_t>(features.rows);
    divisors = allocate<int32_t>(out.rows);
    launch(Kernel::flag_positive_rows, covering(features.rows), features, rows_of(features),
           layer_size(features.cols), flags);
    launch(Kernel::count_flagged_neighbors, covering(out.rows), edges, flags, rows_of(out), divisors);
  }

  const float falloff = convolution.influence == Influence::gaussian
                            ? gaussian_rate(convolution.extent)
                            : std::min(1 / convolution.extent, std::numeric_limits<float>::max());
  launch_layer(shape_of(weights).convolve[static_cast<size_t>(product)],
               {features, weights, convolution.epilogue, out, divisors.data(), convolution.table.cols}, edges,
               convolution.kernel_points, layer_size(weights.kernel_size),
               static_cast<int>(convolution.influence), falloff,
               int{convolution.aggregation == Aggregation::closest});
}

}  // namespace kpconv::gpu
