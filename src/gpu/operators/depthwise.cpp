#include <algorithm>

#include "gpu/operators/kernel_arguments.hpp"
#include "gpu/operators/layers.hpp"
#include "gpu/operators/row_partition.hpp"

namespace kpconv::gpu {
namespace {

/// The kernels' LINK_PARAMETERS.
auto link_arguments(const ClosestLinks& links) {
  return std::tuple(links.integers.data(), links.influences.data());
}

int heads_of(const Depthwise& layer) {
  return layer_size(layer.attention.cols / std::max<int64_t>(layer.weights.rows, 1));
}

/// The kernels' ATTENTION_PARAMETERS.
auto attention_arguments(const Depthwise& layer) {
  const int heads = heads_of(layer);
  return std::tuple(layer.attention, heads, layer_size(layer.weights.cols / std::max(heads, 1)));
}

}  // namespace

ClosestLinks GpuLayers::link_closest(const KernelGeometry& geometry) {
  const View<const int32_t> table = geometry.table;
  ClosestLinks links{allocate<int32_t>(table.rows, table.cols), allocate<float>(table.rows, table.cols)};
  launch(Kernel::link_closest, covering(table.rows * table.cols), geometry_arguments(geometry),
         row_count(table), link_arguments(links));
  return links;
}

void GpuLayers::convolve_depthwise(const ConvolveDepthwiseArgs& args) {
  const auto& layer = args.layer;
  launch(Kernel::convolve_depthwise, covering_float4s(args.out, layer.geometry.table.cols),
         table_arguments(layer.geometry.table), link_arguments(args.links), attention_arguments(layer),
         layer.features, layer.weights,
         output_arguments(nullptr, {.bias = layer.bias, .negative_slope = layer.negative_slope}, args.out));
}

void GpuLayers::convolve_depthwise_backward(const ConvolveDepthwiseBackwardArgs& args) {
  const auto& layer = args.layer;
  const auto& readers = args.readers;
  const auto& out = args.out;
  const View<const int32_t> table = layer.geometry.table;
  const int kernel_size = layer_size(layer.weights.rows);
  const int channels = layer_size(layer.weights.cols);
  const auto inputs =
      std::tuple(table_arguments(table), link_arguments(args.links), attention_arguments(layer),
                 layer.features, channels, args.gradient, kernel_size);

  if (out.weights.present()) {
    const RowPartition partition(row_count(table), channels);
    const auto partials = allocate<float>(int64_t{partition.parts} * kernel_size, channels);
    for (int first_point = 0; first_point < kernel_size; first_point += depthwise_points) {
      const int points = std::min<int>(kernel_size - first_point, depthwise_points);
      LaunchConfig config = partition.config(table.cols);
      config.scratch_bytes = sizeof(float) * points * block_size;
      launch(Kernel::sum_depthwise_weights, config, partition.arguments(), inputs, first_point, points,
             partials);
    }
    add_partials(partials, partition.parts, out.weights);
  }
  if (out.attention.present()) {
    LaunchConfig config = covering(table.rows * heads_of(layer));
    config.instructions +=
        instructions_per_visit * table.cols * divide_up(channels, int64_t{4} * std::max(heads_of(layer), 1));
    launch(Kernel::attention_gradient, config, inputs, layer.weights, row_count(table), out.attention);
  }
  if (out.features.values.present()) {
    const int64_t entries = table.rows * table.cols;
    const ClosestLinks reversed{allocate<int32_t>(entries), allocate<float>(entries)};
    launch(Kernel::reverse_links, covering(entries), table_arguments(table), link_arguments(args.links),
           readers->members, readers->starts, static_cast<int>(readers->count), link_arguments(reversed));
    launch(Kernel::convolve_depthwise,
           covering_float4s(out.features.values, readers_of_support(table, readers->count)),
           table_arguments(*readers), link_arguments(reversed), attention_arguments(layer), args.gradient,
           layer.weights, output_arguments(nullptr, epilogue_of(out.features), out.features.values));
  }
}

}  // namespace kpconv::gpu
