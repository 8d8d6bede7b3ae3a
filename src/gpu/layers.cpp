#include <algorithm>
#include <limits>

#include "core/fail.hpp"
#include "gpu/gpu_backend.hpp"

namespace kpconv::gpu {
namespace {

static_assert(static_cast<int>(Influence::linear) == 0 && static_cast<int>(Influence::gaussian) == 1,
              "gpu/kernels/aggregate.cl has these values");

struct TileShape {
  int columns;
  Kernel linear;
  Kernel convolve;
};

TileShape tile_shape(int64_t outputs) {
  if (outputs <= 16) return {16, Kernel::linear_16, Kernel::convolve_16};
  if (outputs <= 32) return {32, Kernel::linear_32, Kernel::convolve_32};
  return {64, Kernel::linear_64, Kernel::convolve_64};
}

/// Kernels count a layer's sizes in `int`, with room to round them up.
int layer_size(int64_t size) {
  if (size > int64_t{1} << 30) {
    fail(ErrorCode::unsupported, "a layer with a size of {} is too large for a GPU; use the CPU", size);
  }
  return static_cast<int>(size);
}

int64_t padded_inputs(const PackedWeights& weights) { return round_up(weights.inputs, 4); }

int depth_of(const PackedWeights& weights) {
  return layer_size(round_up(weights.kernel_size * padded_inputs(weights), tile_depth));
}

Groups tiles_of(View<float> out) {
  return {divide_up(out.rows, tile_rows) * divide_up(out.cols, tile_shape(out.cols).columns)};
}

/// The arguments with which the layers' kernels end: the features, the weights and OUTPUT_PARAMETERS.
auto product_arguments(View<const float> features, const PackedWeights& weights, const int32_t* divisors,
                       const Epilogue& epilogue, View<float> out) {
  return std::tuple(features, layer_size(weights.inputs), weights.data.data(), depth_of(weights), divisors,
                    epilogue.bias.data, epilogue.residual, rows_of(epilogue.residual), epilogue.residual_rows,
                    epilogue.negative_slope, out, rows_of(out), layer_size(out.cols));
}

}  // namespace

PackedWeights GpuBackend::pack_weights(View<const float> weights, int64_t kernel_size) {
  PackedWeights packed{.kernel_size = kernel_size,
                       .inputs = kernel_size == 0 ? 0 : weights.rows / kernel_size,
                       .outputs = weights.cols};
  const int columns = tile_shape(packed.outputs).columns;
  const int64_t depth = depth_of(packed);
  packed.data = allocate<float>(divide_up(packed.outputs, columns) * depth, columns);
  launch(Kernel::pack_weights, covering(packed.data.size()), weights, kernel_size, packed.inputs,
         packed.outputs, padded_inputs(packed), depth, columns, packed.data.size(), packed.data);
  return packed;
}

void GpuBackend::linear(View<const float> features, const PackedWeights& weights, const Epilogue& epilogue,
                        View<float> out) {
  launch(tile_shape(out.cols).linear, tiles_of(out),
         product_arguments(features, weights, nullptr, epilogue, out));
}

void GpuBackend::convolve(const Convolution& convolution, View<float> out) {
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
  launch(tile_shape(out.cols).convolve, tiles_of(out), edges, convolution.kernel_points,
         layer_size(weights.kernel_size), static_cast<int>(convolution.influence), falloff,
         int{convolution.aggregation == Aggregation::closest},
         product_arguments(features, weights, divisors.data(), convolution.epilogue, out));
}

}  // namespace kpconv::gpu
