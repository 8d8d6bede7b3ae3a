#pragma once

/// From the back ends' interface to the kernels' parameters.

#include "core/backend/typed.hpp"
#include "cuda/kernels/params.hpp"
#include "gpu/arguments.hpp"

namespace kpconv::cuda {

static_assert(pass_overflowed == overflowed && pass_over_capacity == over_capacity);
static_assert(max_typed_search_width == max_search_width && max_typed_scan_features == max_scan_features);

using gpu::layer_size;
using gpu::row_count;

inline Storage storage_of(ElementType type) { return static_cast<Storage>(type); }

inline Matrix matrix_of(Features view) {
  const int64_t size = size_of(view.type);
  const auto moves = [&](int64_t count) {
    const int64_t alignment = std::min<int64_t>(count * size, 16);
    return view.cols % count == 0 && view.stride * size % alignment == 0 &&
           reinterpret_cast<uintptr_t>(view.data) % alignment == 0;
  };
  return {const_cast<void*>(view.data), view.stride,           row_count(view),
          layer_size(view.cols),        storage_of(view.type), moves(8) ? 8 : moves(4) ? 4 : 1};
}

inline Points points_of(View<const float> points, LiveRows live = {}) {
  return {points.data, points.stride, {row_count(points), live.count}};
}

inline Table table_of(View<const int32_t> table) {
  return {table.data, table.stride, layer_size(table.cols)};
}

inline Output output_of(FeaturesOut out, const Epilogue& epilogue = {}) {
  return {matrix_of(out),
          {row_count(out), out.live.count},
          epilogue.bias.data,
          matrix_of(epilogue.residual),
          table_of(epilogue.residual_rows),
          epilogue.negative_slope,
          out.status};
}

}  // namespace kpconv::cuda
