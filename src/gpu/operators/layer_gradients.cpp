#include <algorithm>

#include "gpu/operators/kernel_arguments.hpp"
#include "gpu/operators/layers.hpp"

namespace kpconv::gpu {

void GpuLayers::convolve_backward(const ConvolveBackwardArgs& args) {
  const auto& convolution = args.convolution;
  Features gradient = args.gradient;
  const auto& out = args.out;
  Array<float> divided;
  if (convolution.count_normalized) {
    divided = allocate<float>(gradient.rows, gradient.cols);
    launch(Kernel::divide_rows, covering_float4s(gradient), gradient, row_count(gradient),
           layer_size(gradient.cols), count_divisors(convolution), divided);
    gradient = divided;
  }
  if (out.weights.present()) {
    weight_gradient_with(gradient_gemm(gradient_shape(gradient.cols)), convolution, gradient, out.weights);
  }
  if (!out.features.values.present() && !out.offsets.present()) return;

  const int64_t kernel_size = convolution.geometry.kernel_points.rows;
  auto transposed = allocate<float>(kernel_size * gradient.cols, convolution.features.cols);
  transpose({args.weights, kernel_size, transposed});
  if (out.offsets.present()) {
    offset_gradient_with(gradient_gemm(gradient_shape(GRADIENT_COLUMNS)), convolution, transposed, gradient,
                         out.offsets);
  }
  if (out.features.values.present()) {
    const PackedMatrix packed = GpuLayers::pack_weights({transposed, kernel_size});
    Convolution reversed = convolution;
    reversed.features = gradient;
    reversed.weights = &packed;
    reversed.count_normalized = false;
    reversed.epilogue = epilogue_of(out.features);
    convolve_with(gemm_for(packed.outputs), reversed, out.features.values, args.readers);
  }
}

void GpuLayers::multiply_transposed(const MultiplyTransposedArgs& args) {
  weight_gradient_with(gradient_gemm(gradient_shape(args.b.cols)), {.features = args.a}, args.b, args.out);
}

void GpuLayers::weight_gradient_with(GemmKind gemm, const Convolution& layer, Features gradient,
                                     View<float> out) {
  if (out.rows == 0 || out.cols == 0) return;
  const GradientShape& shape = gradient_shapes[gradient_shape(gradient.cols)];
  const int gemm_k = TILE_K(shape.columns);
  const int k_tiles = static_cast<int>(divide_up(layer_size(gradient.rows), gemm_k));
  // Each K tile is packed as a kernel point would be, which keeps the queries in order.
  const auto packed = pack(gemm, gradient, {shape.columns, gemm_k, k_tile_units, k_tiles});

  const int inputs = layer_size(layer.features.cols);
  const int layer_k_tiles = packing_of(GRADIENT_COLUMNS, out.rows / inputs, inputs).k_tiles;
  const int split_rows = layer_k_tiles * TILE_ROWS(GRADIENT_COLUMNS);
  const int64_t tiles = layer_k_tiles * divide_up(out.cols, shape.columns);
  const int split_k_tiles = std::min<int>(split_k_tiles_of(tiles, k_tiles), max_gradient_k_tiles);
  const int splits = splits_of(k_tiles, split_k_tiles);

  auto sums = allocate<float>(int64_t{splits} * split_rows, round_up(out.cols, 4));
  launch(shape.weights[static_cast<size_t>(gemm)],
         {.blocks = tiles * splits,
          .instructions = split_k_tiles * k_tile_cost(shape.columns, visits_of(layer))},
         edge_arguments(layer.geometry), kernel_point_arguments(layer), row_count(gradient), layer.features,
         inputs, packed, k_tiles, split_k_tiles,
         output_arguments(nullptr, {}, View<float>(sums.data(), split_rows, sums.cols(), Memory::device)));
  launch(Kernel::reduce_weight_split_k, covering_float4s(out, splits), sums, splits, split_rows, inputs, out,
         row_count(out), layer_size(out.cols));
}

void GpuLayers::offset_gradient_with(GemmKind gemm, const Convolution& layer,
                                     View<const float> transposed_weights, Features gradient,
                                     View<float> out) {
  const int64_t kernel_size = layer.geometry.kernel_points.rows;
  const int outputs = layer_size(gradient.cols);
  const int point_k_tiles = packing_of(GRADIENT_COLUMNS, 1, outputs).k_tiles;
  const auto packed = pack(
      gemm, transposed_weights,
      {GRADIENT_COLUMNS, outputs, point_k_tiles * k_tile_units, layer_size(kernel_size * point_k_tiles)});
  const int64_t cost =
      point_k_tiles * k_tile_cost(GRADIENT_COLUMNS, 0) + k_tile_cost(GRADIENT_COLUMNS, visits_of(layer));
  launch(offset_gradient_kernels[static_cast<size_t>(gemm)],
         {.blocks = divide_up(out.rows, TILE_ROWS(GRADIENT_COLUMNS)) * kernel_size,
          .instructions = divide_up(layer.features.cols, GRADIENT_COLUMNS) * cost},
         edge_arguments(layer.geometry), kernel_point_arguments(layer), layer.features,
         layer_size(layer.features.cols), gradient, row_count(out), outputs, packed, point_k_tiles, out);
}

void GpuLayers::transpose(const TransposeArgs& args) {
  if (args.count == 0) return;
  const int rows = layer_size(args.matrices.rows / args.count);
  launch(Kernel::transpose_matrices,
         {args.count * divide_up(rows, transpose_side) * divide_up(args.matrices.cols, transpose_side)},
         args.matrices, rows, layer_size(args.matrices.cols), args.out);
}

// The gradient of `fit` needs the number of rows that are not empty, so it finds the neighbours a second
// time.
void GpuLayers::deformation_loss(const DeformationLossArgs& args) {
  const auto& geometry = args.geometry;
  const auto inputs =
      std::tuple(geometry_arguments(geometry, args.offsets), row_count(geometry.table), args.repulse_extent);
  LaunchConfig config = covering(geometry.table.rows * geometry.kernel_points.rows);
  config.instructions = instructions_per_visit * (geometry.table.cols + geometry.kernel_points.rows);
  const auto partials = allocate<float>(config.blocks, 3);
  launch(Kernel::sum_deformation, config, inputs, partials);
  auto totals = allocate<float>(1, 3);
  add_partials(partials, config.blocks, totals);

  if (config.blocks == 0 || !args.offset_gradient.values.present()) config.blocks = 1;
  launch(Kernel::finish_deformation, config, inputs, totals, args.scale, args.terms.data,
         target_arguments(args.offset_gradient));
}

}  // namespace kpconv::gpu
