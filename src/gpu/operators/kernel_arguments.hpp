#pragma once

/// The lists of parameters that several kernels share, each named after its macro in gpu/kernels.

#include <algorithm>
#include <limits>
#include <tuple>

#include "core/backend/backend.hpp"
#include "gpu/runtime.hpp"

namespace kpconv::gpu {

/// Enough blocks for a thread on each float4 of a matrix. Each thread visits about `visits` rows.
template <class Matrix>
LaunchConfig covering_float4s(const Matrix& matrix, int64_t visits = 1) {
  LaunchConfig config = covering(matrix.rows * divide_up(matrix.cols, 4));
  config.instructions = std::max(config.instructions, instructions_per_visit * visits);
  return config;
}

/// The usual length of a row of a table's reverse, generously.
inline int64_t readers_of_support(View<const int32_t> table, int64_t support_count) {
  return 2 * divide_up(table.rows * table.cols, std::max<int64_t>(support_count, 1));
}

/// About how many rows of features or offsets a row of a convolution visits in one K tile.
inline int64_t visits_of(const Convolution& layer, const Cells* readers = nullptr) {
  const int64_t edges = readers == nullptr ? layer.geometry.table.cols
                                           : readers_of_support(layer.geometry.table, readers->count);
  return layer.offsets.present() ? 2 * edges : edges;
}

using TableArguments = std::tuple<const int32_t*, int64_t, int, const int32_t*>;

inline TableArguments table_arguments(View<const int32_t> table) {
  return {table.data, table.stride, layer_size(table.cols), nullptr};
}

inline TableArguments table_arguments(const Cells& cells) {
  return {cells.members.data(), 0, 0, cells.starts.data()};
}

/// With `readers`, those of the reversed table.
inline auto edge_arguments(const KernelGeometry& geometry, const Cells* readers = nullptr) {
  if (readers != nullptr) {
    return std::tuple(geometry.supports, geometry.queries, row_count(geometry.queries),
                      table_arguments(*readers));
  }
  return std::tuple(geometry.queries, geometry.supports, row_count(geometry.supports),
                    table_arguments(geometry.table));
}

inline auto kernel_point_arguments(const Convolution& layer) {
  static_assert(static_cast<int>(Influence::linear) == 0 && static_cast<int>(Influence::gaussian) == 1,
                "gpu/kernels/edges.cl has these values");
  const KernelGeometry& geometry = layer.geometry;
  const float falloff = geometry.influence == Influence::gaussian
                            ? gaussian_rate(geometry.extent)
                            : std::min(1 / geometry.extent, std::numeric_limits<float>::max());
  return std::tuple(geometry.kernel_points, layer_size(geometry.kernel_points.rows),
                    static_cast<int>(geometry.influence), falloff,
                    int{layer.aggregation == Aggregation::closest}, layer.offsets,
                    int{is_modulated(layer.offsets, geometry.kernel_points)}, geometry.extent);
}

/// Both of those lists, for kernels that read no features.
inline auto geometry_arguments(const KernelGeometry& geometry, View<const float> offsets = {}) {
  return std::tuple(edge_arguments(geometry),
                    kernel_point_arguments({.geometry = geometry, .offsets = offsets}));
}

inline auto output_arguments(const int32_t* divisors, const Epilogue& epilogue, FeaturesOut out) {
  return std::tuple(divisors, epilogue.bias.data, epilogue.residual, row_count(epilogue.residual),
                    epilogue.residual_rows, epilogue.negative_slope, out, row_count(out),
                    layer_size(out.cols));
}

inline auto target_arguments(Target target) { return std::tuple(target.values, int{target.add}); }

}  // namespace kpconv::gpu
