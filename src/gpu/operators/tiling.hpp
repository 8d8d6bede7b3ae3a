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
enum class GemmKind : std::uint8_t { portable, tf32x3, tf32 };

/// A kernel for each `GemmKind`.
using GemmKernels = std::array<Kernel, 3>;

struct TileShape {
  int columns;
  GemmKernels linear;
  GemmKernels convolve;
  GemmKernels general_convolve;
};

struct GradientShape {
  int columns;
  GemmKernels weights;
};

#define KPCONV_GEMM_KERNELS(name) \
  GemmKernels { Kernel::name, Kernel::tf32x3_##name, Kernel::tf32_##name }
// Offsets and gradients keep float32's accuracy at any precision. Both tensor-core GEMMs read one layout.
#define KPCONV_EXACT(name) \
  GemmKernels { Kernel::name, Kernel::tf32x3_##name, Kernel::tf32x3_##name }
#define KPCONV_SHAPE(columns)                                                                \
  TileShape {                                                                                \
    columns, KPCONV_GEMM_KERNELS(linear_##columns), KPCONV_GEMM_KERNELS(convolve_##columns), \
        KPCONV_EXACT(general_convolve_##columns)                                             \
  }
inline constexpr std::array tile_shapes{KPCONV_SHAPE(16), KPCONV_SHAPE(32), KPCONV_SHAPE(64),
                                        KPCONV_SHAPE(128), KPCONV_SHAPE(256)};
inline constexpr std::array gradient_shapes{GradientShape{32, KPCONV_EXACT(weight_gradient_32)},
                                            GradientShape{64, KPCONV_EXACT(weight_gradient_64)},
                                            GradientShape{128, KPCONV_EXACT(weight_gradient_128)}};
inline constexpr GemmKernels offset_gradient_kernels = KPCONV_EXACT(offset_gradient_64);
#undef KPCONV_SHAPE
#undef KPCONV_EXACT
#undef KPCONV_GEMM_KERNELS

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
  int k_tiles;
};

/// The tightest one.
inline Packing packing_of(int columns, int64_t kernel_size, int64_t inputs) {
  const int64_t unit_k = TILE_K(columns) / k_tile_units;
  const int64_t units = divide_up(inputs, unit_k);
  return {columns, layer_size(inputs), layer_size(units),
          static_cast<int>(divide_up(layer_size(kernel_size * units * unit_k), TILE_K(columns)))};
}

/// The K tiles of a split, so that there are about `wanted_blocks` if K allows.
inline int split_k_tiles_of(int64_t tiles, int k_tiles) {
  const int64_t max_splits =
      std::max<int64_t>(std::min(wanted_blocks / tiles, int64_t{k_tiles} / min_split_k_tiles), 1);
  return std::max(static_cast<int>(divide_up(k_tiles, max_splits)), 1);
}

inline int splits_of(int k_tiles, int split_k_tiles) {
  return std::max(static_cast<int>(divide_up(k_tiles, split_k_tiles)), 1);
}

/// Roughly a thread's instructions in one K tile, in which each row of the left tile visits `visits` rows.
inline int64_t k_tile_cost(int columns, int64_t visits) {
  return TILE_ROWS(columns) * columns * TILE_K(columns) / block_size + instructions_per_visit * visits;
}

}  // namespace kpconv::gpu
