/// Loops over the rows of a neighbour table.

#if defined(KPCONV_CPU_LAYERS_TABLES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_LAYERS_TABLES_INL_H
#undef KPCONV_CPU_LAYERS_TABLES_INL_H
#else
#define KPCONV_CPU_LAYERS_TABLES_INL_H
#endif

#include <algorithm>
#include <cmath>

#include "cpu/convolution/feature_kernels.hpp"
#include "cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

/// Copies a row without its padding, and returns the new length. It may write a vector more.
HWY_INLINE int64_t copy_neighbors(const int32_t* row, int64_t width, int64_t support_count,
                                  int32_t* HWY_RESTRICT out) {
  int64_t size = 0;
  if (width < lanes) {
    for (int64_t i = 0; i < width; ++i) {
      out[size] = row[i];
      size += static_cast<uint32_t>(row[i]) < support_count;
    }
    return size;
  }
  const Ints limit = hn::Set(ints, static_cast<int32_t>(support_count));
  const auto append = [&](Ints ids) HWY_ATTR {
    const Selection real(hn::RebindMask(floats, hn::AndNot(hn::Lt(ids, hn::Zero(ints)), hn::Lt(ids, limit))));
    store_selected(real, ids, out + size);
    size += real.size();
  };
  int64_t i = 0;
  for (; i + lanes < width; i += lanes) append(hn::LoadU(ints, row + i));
  // The last vector overlaps the one before it.
  const auto seen = hn::FirstN(ints, static_cast<size_t>(i + lanes - width));
  append(hn::Or(hn::LoadU(ints, row + width - lanes), hn::VecFromMask(ints, seen)));
  return size;
}

template <int Vectors, class Tag>
HWY_INLINE void max_columns(Tag tag, const View<const float>& features, const int32_t* neighbors,
                            int64_t count, float start, int64_t column, float* out) {
  constexpr int64_t width = hn::MaxLanes(Tag());
  hn::Vec<Tag> best[Vectors];
  for (int v = 0; v < Vectors; ++v) best[v] = hn::Set(tag, start);
  for (int64_t i = 0; i < count; ++i) {
    const float* row = features.row(neighbors[i]) + column;
    for (int v = 0; v < Vectors; ++v) best[v] = hn::Max(hn::LoadU(tag, row + v * width), best[v]);
  }
  for (int v = 0; v < Vectors; ++v) hn::StoreU(best[v], tag, out + column + v * width);
}

inline void max_pool(View<const float> features, View<const int32_t> table, Padding padding,
                     int32_t* neighbors, View<float> out) {
  for (int64_t row = 0; row < table.rows; ++row) {
    const int64_t count = copy_neighbors(table.row(row), table.cols, features.rows, neighbors);
    const bool with_zero = count == 0 || (padding == Padding::zero && count < table.cols);
    const float start = with_zero ? 0 : -INFINITY;
    float* to = out.row(row);
    int64_t c = 0;
    for (; c + 8 * lanes <= out.cols; c += 8 * lanes)
      max_columns<8>(floats, features, neighbors, count, start, c, to);
    for (; c + 4 * lanes <= out.cols; c += 4 * lanes)
      max_columns<4>(floats, features, neighbors, count, start, c, to);
    for (; c + lanes <= out.cols; c += lanes)
      max_columns<1>(floats, features, neighbors, count, start, c, to);
    for (; c < out.cols; ++c)
      max_columns<1>(hn::CappedTag<float, 1>(), features, neighbors, count, start, c, to);
  }
}

inline int64_t find_bad_row(View<const int32_t> table, int64_t support_count) {
  // Adding 1 without a sign turns the two bounds into one.
  const auto is_bad = [support_count](const int32_t* entries, int64_t count) HWY_ATTR {
    uint32_t largest = 0;
    for (int64_t i = 0; i < count; ++i) largest = std::max(largest, static_cast<uint32_t>(entries[i]) + 1);
    return largest > support_count + 1;
  };
  if (table.stride == table.cols && !is_bad(table.data, table.rows * table.cols)) return -1;
  for (int64_t row = 0; row < table.rows; ++row) {
    if (is_bad(table.row(row), table.cols)) return row;
  }
  return -1;
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
