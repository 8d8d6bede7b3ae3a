#pragma once

/// How a layer is cut into tiles, and which kernels multiply them.

#include <algorithm>
#include <array>
#include <cstdint>

#include "gpu/kernel_list.hpp"
#include "gpu/tuning.hpp"

namespace kpconv::gpu {

/// Plain multiply-adds, or tensor cores with three TF32 products or with one.
enum class Product : std::uint8_t { portable, split, fast };

struct TileShape {
  int columns;
  std::array<Kernel, 3> linear;  ///< For each `Product`.
  std::array<Kernel, 3> convolve;
};

#define KPCONV_PRODUCTS(name) \
  { Kernel::name, Kernel::split_##name, Kernel::fast_##name }
#define KPCONV_SHAPE(columns) \
  TileShape { columns, KPCONV_PRODUCTS(linear_##columns), KPCONV_PRODUCTS(convolve_##columns) }
inline constexpr std::array tile_shapes{KPCONV_SHAPE(16), KPCONV_SHAPE(32), KPCONV_SHAPE(64),
                                        KPCONV_SHAPE(128), KPCONV_SHAPE(256)};
#undef KPCONV_SHAPE
#undef KPCONV_PRODUCTS

/// The narrowest of `tile_shapes` that holds a row, or the widest.
inline size_t shape_index(std::int64_t outputs) {
  const auto holds = [&](const TileShape& shape) { return outputs <= shape.columns; };
  return std::find_if(tile_shapes.begin(), tile_shapes.end() - 1, holds) - tile_shapes.begin();
}

}  // namespace kpconv::gpu
