#include <algorithm>

#include "gpu/gpu_backend.hpp"
#include "gpu/kernel_arguments.hpp"

namespace kpconv::gpu {

void GpuBackend::convolve_backward(const Convolution& convolution, View<const float> weights,
                                   const Cells* readers, View<const float> gradient,
                                   const ConvolutionGradients& out) {
  Array<float> divided;
  if (convolution.count_normalized) {
    divided = allocate<float>(gradient.rows, gradient.cols);
    launch(Kernel::divide_rows, covering_quads(gradient), gradient, row_count(gradient),
           layer_size(gradient.cols), count_divisors(convolution), divided);
    gradient = divided;
  }
  if (out.weights.present()) {
    weight_gradient_with(gradient_product(gradient_shape(gradient.cols)), convolution, gradient, out.weights);
  }
  if (!out.features.values.present() && !out.offsets.present()) return;

  const int64_t kernel_size = convolution.geometry.kernel_points.rows;
  auto transposed = allocate<float>(kernel_size * gradient.cols, convolution.features.cols);
  transpose(weights, kernel_size, transposed);
  if (out.offsets.present()) {
    offset_gradient_with(gradient_product(gradient_shape(GRADIENT_COLUMNS)), convolution, transposed,
                         gradient, out.offsets);
  }
  if (out.features.values.present()) {
    const PackedWeights packed = pack_weights(transposed, kernel_size);
    Convolution reversed = convolution;
    reversed.features = gradient;
    reversed.weights = &packed;
    reversed.count_normalized = false;
    reversed.epilogue = epilogue_of(out.features);
    convolve_with(product_for(packed.outputs), reversed, out.features.values, readers);
  }
}

void GpuBackend::multiply_transposed(View<const float> a, View<const float> b, View<float> out) {
  weight_gradient_with(gradient_product(gradient_shape(b.cols)), {.features = a}, b, out);
}

void GpuBackend::weight_gradient_with(Product product, const Convolution& layer, View<const float> gradient,
                                      View<float> out) {
  if (out.rows == 0 || out.cols == 0) return;
  const GradientShape& shape = gradient_shapes[gradient_shape(gradient.cols)];
  const int depth = STEP_DEPTH(shape.columns);
  const int steps = static_cast<int>(divide_up(layer_size(gradient.rows), depth));
  // Each step is packed as a kernel point would be, which keeps the queries in order.
  const auto packed = pack(product, gradient, {shape.columns, depth, step_units, steps});

  const int inputs = layer_size(layer.features.cols);
  const int layer_steps = packing_of(GRADIENT_COLUMNS, out.rows / inputs, inputs).steps;
  const int slice_rows = layer_steps * TILE_ROWS(GRADIENT_COLUMNS);
  const int64_t tiles = layer_steps * divide_up(out.cols, shape.columns);
  const int slice_steps = std::min<int>(slice_steps_of(tiles, steps), most_gradient_steps);
  const int slices = slices_of(steps, slice_steps);

  auto sums = allocate<float>(int64_t{slices} * slice_rows, round_up(out.cols, 4));
  launch(shape.weights[static_cast<size_t>(product)],
         {.count = tiles * slices, .instructions = slice_steps * step_cost(shape.columns, visits_of(layer))},
         edge_arguments(layer.geometry), kernel_point_arguments(layer), row_count(gradient), layer.features,
         inputs, packed, steps, slice_steps,
         output_arguments(nullptr, {}, View<float>(sums.data(), slice_rows, sums.cols(), Memory::device)));
  launch(Kernel::add_weight_slices, covering_quads(out, slices), sums, slices, slice_rows, inputs, out,
         row_count(out), layer_size(out.cols));
}

void GpuBackend::offset_gradient_with(Product product, const Convolution& layer,
                                      View<const float> transposed_weights, View<const float> gradient,
                                      View<float> out) {
  const int64_t kernel_size = layer.geometry.kernel_points.rows;
  const int outputs = layer_size(gradient.cols);
  const int point_steps = packing_of(GRADIENT_COLUMNS, 1, outputs).steps;
  const auto packed =
      pack(product, transposed_weights,
           {GRADIENT_COLUMNS, outputs, point_steps * step_units, layer_size(kernel_size * point_steps)});
  const int64_t cost =
      point_steps * step_cost(GRADIENT_COLUMNS, 0) + step_cost(GRADIENT_COLUMNS, visits_of(layer));
  launch(offset_gradient_kernels[static_cast<size_t>(product)],
         {.count = divide_up(out.rows, TILE_ROWS(GRADIENT_COLUMNS)) * kernel_size,
          .instructions = divide_up(layer.features.cols, GRADIENT_COLUMNS) * cost},
         edge_arguments(layer.geometry), kernel_point_arguments(layer), layer.features,
         layer_size(layer.features.cols), gradient, row_count(out), outputs, packed, point_steps, out);
}

void GpuBackend::transpose(View<const float> matrices, int64_t count, View<float> out) {
  if (count == 0) return;
  const int rows = layer_size(matrices.rows / count);
  launch(Kernel::transpose_matrices,
         {count * divide_up(rows, transpose_side) * divide_up(matrices.cols, transpose_side)}, matrices, rows,
         layer_size(matrices.cols), out);
}

}  // namespace kpconv::gpu
