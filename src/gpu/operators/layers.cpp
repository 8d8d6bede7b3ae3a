#include "gpu/operators/layers.hpp"
#include "gpu/operators/kernel_arguments.hpp"

namespace kpconv::gpu {
namespace {

const TileShape& shape_of(const PackedMatrix& weights) { return tile_shapes[shape_index(weights.outputs)]; }

}  // namespace

struct GpuLayers::Layer {
  Features features;
  const PackedMatrix& weights;
  const Epilogue& epilogue;
  FeaturesOut out;
  const int32_t* divisors = nullptr;
  int64_t visits = 0;
};

// A coarse level has too few tiles to fill a GPU. Splits of K repeat none of the aggregation, as
// narrower tiles would, and their sums take a few megabytes at most.
template <class... Leading>
void GpuLayers::launch_layer(Kernel kernel, const Layer& layer, const Leading&... leading) {
  const FeaturesOut out = layer.out;
  const int columns = shape_of(layer.weights).columns;
  const int64_t tiles = divide_up(out.rows, TILE_ROWS(columns)) * divide_up(out.cols, columns);
  if (tiles == 0) return;
  const int k_tiles = packing_of(columns, layer.weights.kernel_size, layer.weights.inputs).k_tiles;
  const int split_k_tiles = split_k_tiles_of(tiles, k_tiles);
  const int splits = splits_of(k_tiles, split_k_tiles);

  const LaunchConfig config{.blocks = tiles * splits,
                            .instructions = split_k_tiles * k_tile_cost(columns, layer.visits)};
  const auto gemm = std::tuple(layer.features, layer_size(layer.weights.inputs), layer.weights.data.data(),
                               k_tiles, split_k_tiles);
  const auto output = output_arguments(layer.divisors, layer.epilogue, out);
  if (splits == 1) return launch(kernel, config, leading..., gemm, output);

  auto sums = allocate<float>(splits * out.rows, round_up(out.cols, 4));
  const View<float> first_split(sums.data(), out.rows, sums.cols(), Memory::device);
  launch(kernel, config, leading..., gemm, output_arguments(nullptr, {}, first_split));
  launch(Kernel::reduce_split_k, covering(out.rows * sums.cols() / 4), sums, splits, output);
}

PackedMatrix GpuLayers::pack_weights(const PackWeightsArgs& args) {
  return pack_weights_for(gemm_for(args.weights.cols), args.weights, args.kernel_size);
}

void GpuLayers::linear(const LinearArgs& args) {
  linear_with(gemm_for(args.weights.outputs), args.features, args.weights, args.epilogue, args.out);
}

void GpuLayers::convolve(const ConvolveArgs& args) {
  convolve_with(gemm_for(args.convolution.weights->outputs), args.convolution, args.out);
}

PackedMatrix GpuLayers::pack_weights_for(GemmKind gemm, View<const float> weights, int64_t kernel_size) {
  PackedMatrix packed{.kernel_size = kernel_size,
                      .inputs = kernel_size == 0 ? 0 : weights.rows / kernel_size,
                      .outputs = weights.cols};
  packed.data = pack(gemm, weights, packing_of(shape_of(packed).columns, kernel_size, packed.inputs));
  return packed;
}

Array<float> GpuLayers::pack(GemmKind gemm, Features matrix, Packing packing) {
  const int columns = packing.columns;
  auto packed = allocate<float>(divide_up(matrix.cols, columns) * packing.k_tiles * TILE_K(columns), columns);
  const int64_t size = packed.size();
  launch(Kernel::pack_weights, covering(size), matrix, matrix.rows, packing.inputs, packing.units,
         layer_size(matrix.cols), packing.k_tiles, columns, size, packed);
  if (gemm == GemmKind::portable) return packed;
  auto fragments = allocate<float>(packed.rows(), columns);
  launch(Kernel::pack_fragments, covering(size / 4), packed, columns, size / 4, fragments);
  return fragments;
}

void GpuLayers::linear_with(GemmKind gemm, Features features, const PackedMatrix& weights,
                            const Epilogue& epilogue, FeaturesOut out) {
  launch_layer(shape_of(weights).linear[static_cast<size_t>(gemm)], {features, weights, epilogue, out});
}

Array<int32_t> GpuLayers::count_divisors(const Convolution& convolution) {
  const Features features = convolution.features;
  const auto flags = allocate<int32_t>(features.rows);
  auto divisors = allocate<int32_t>(convolution.geometry.table.rows);
  launch(Kernel::flag_positive_rows, covering(features.rows), features, row_count(features),
         layer_size(features.cols), flags);
  launch(Kernel::count_flagged_neighbors, covering(divisors.rows()), edge_arguments(convolution.geometry),
         flags, row_count(convolution.geometry.table), divisors);
  return divisors;
}

void GpuLayers::convolve_with(GemmKind gemm, const Convolution& convolution, FeaturesOut out,
                              const Cells* readers) {
  const PackedMatrix& weights = *convolution.weights;
  const Array<int32_t> divisors =
      convolution.count_normalized ? count_divisors(convolution) : Array<int32_t>();
  const bool general = readers != nullptr || convolution.offsets.present();
  const TileShape& shape = shape_of(weights);
  launch_layer((general ? shape.general_convolve : shape.convolve)[static_cast<size_t>(gemm)],
               {convolution.features, weights, convolution.epilogue, out, divisors.data(),
                visits_of(convolution, readers)},
               edge_arguments(convolution.geometry, readers), kernel_point_arguments(convolution));
}

}  // namespace kpconv::gpu
