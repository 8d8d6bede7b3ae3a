#pragma once

/// How a layer is cut into tiles, and which kernels multiply them.

#include <algorithm>
#include <array>
#include <cstdint>

#include "gpu/arguments.hpp"
#include "gpu/kernel_list.hpp"
#include "gpu/tuning.hpp"

namespace kpconv::gpu {

/// Plain multiply-adds, or tensor cores with three TF32 products or with one.
enum class Product : std::uint8_t { portable, split, fast };

/// A kernel for each `Product`.
using Products = std::array<Kernel, 3>;

struct TileShape {
  int columns;
  Products linear;
  Products convolve;
  Products general_convolve;
};

struct GradientShape {
  int columns;
  Products weights;
};

#define KPCONV_PRODUCTS(name) \
  Products { Kernel::name, Kernel::split_##name, Kernel::fast_##name }
// Offsets and gradients keep float32's accuracy at any precision. Both tensor-core products read one layout.
#define KPCONV_EXACT(name) \
  Products { Kernel::name, Kernel::split_##name, Kernel::split_##name }
#define KPCONV_SHAPE(columns)                                                        \
  TileShape {                                                                        \
    columns, KPCONV_PRODUCTS(linear_##columns), KPCONV_PRODUCTS(convolve_##columns), \
        KPCONV_EXACT(general_convolve_##columns)                                     \
  }
inline constexpr std::array tile_shapes{KPCONV_SHAPE(16), KPCONV_SHAPE(32), KPCONV_SHAPE(64),
                                        KPCONV_SHAPE(128), KPCONV_SHAPE(256)};
inline constexpr std::array gradient_shapes{GradientShape{32, KPCONV_EXACT(weight_gradient_32)},
                                            GradientShape{64, KPCONV_EXACT(weight_gradient_64)},
                                            GradientShape{128, KPCONV_EXACT(weight_gradient_128)}};
inline constexpr Products offset_gradient_kernels = KPCONV_EXACT(offset_gradient_64);
#undef KPCONV_SHAPE
#undef KPCONV_EXACT
#undef KPCONV_PRODUCTS

/// The narrowest of the shapes that holds a row, or the widest.
template <class Shapes>
size_t narrowest_for(const Shapes& shapes, int64_t outputs) {
  const auto holds = [&](const auto& shape) { return outputs <= shape.columns; };
  return std::find_if(shapes.begin(), shapes.end() - 1, holds) - shapes.begin();
}

inline size_t shape_index(int64_t outputs) { return narrowest_for(tile_shapes, outputs); }
inline size_t gradient_shape(int64_t outputs) { return narrowest_for(gradient_shapes, outputs); }

/// How a matrix becomes right tiles: each run of `inputs` rows, as a kernel point has, is dealt out to
/// `units`.
struct Packing {
  int columns;
  int inputs;
  int units;
  int steps;
};

/// The tightest one.
inline Packing packing_of(int columns, int64_t kernel_size, int64_t inputs) {
  const int64_t unit_depth = STEP_DEPTH(columns) / step_units;
  const int64_t units = divide_up(inputs, unit_depth);
  return {columns, layer_size(inputs), layer_size(units),
          static_cast<int>(divide_up(layer_size(kernel_size * units * unit_depth), STEP_DEPTH(columns)))};
}

/// The steps of a slice, so that there are about `wanted_groups` if the depth allows.
inline int slice_steps_of(int64_t tiles, int steps) {
  const int64_t most_slices =
      std::max<int64_t>(std::min(wanted_groups / tiles, int64_t{steps} / fewest_slice_steps), 1);
  return std::max(static_cast<int>(divide_up(steps, most_slices)), 1);
}

inline int slices_of(int steps, int slice_steps) {
  return std::max(static_cast<int>(divide_up(steps, slice_steps)), 1);
}

/// Roughly a thread's instructions in one step, in which each row of the left tile visits `visits` rows.
inline int64_t step_cost(int columns, int64_t visits) {
  return TILE_ROWS(columns) * columns * STEP_DEPTH(columns) / group_size + instructions_per_visit * visits;
}

}  // namespace kpconv::gpu
