/// Loops along a row of any width.

#if defined(KPCONV_CPU_LAYERS_COLUMNS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_LAYERS_COLUMNS_INL_H
#undef KPCONV_CPU_LAYERS_COLUMNS_INL_H
#else
#define KPCONV_CPU_LAYERS_COLUMNS_INL_H
#endif

#include <type_traits>

#include "cpu/layers/row_kernels.hpp"
#include "cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

/// Covers `count` columns with calls of `body(tag, column)`: whole vectors of `Lane`, half a one, single
/// lanes.
template <class Lane = float, class Body>
HWY_INLINE void for_columns(int64_t count, const Body& body) {
  constexpr int64_t whole = hn::MaxLanes(hn::ScalableTag<Lane>());
  int64_t column = 0;
  for (; column + whole <= count; column += whole) body(hn::ScalableTag<Lane>(), column);
  if constexpr (whole >= 8) {
    if (column + whole / 2 <= count) {
      body(hn::CappedTag<Lane, whole / 2>(), column);
      column += whole / 2;
    }
  }
#pragma GCC unroll 1
  for (; column < count; ++column) body(hn::CappedTag<Lane, 1>(), column);
}

template <int N>
using Count = std::integral_constant<int, N>;

/// As `for_columns`, with `body(tag, column, Count<vectors>)` taking up to four vectors. A loop
/// whose length cannot be predicted then runs less often.
template <class Body>
HWY_INLINE void for_column_blocks(int64_t count, const Body& body) {
  int64_t done = 0;
  for (; done + 4 * lanes <= count; done += 4 * lanes) body(floats, done, Count<4>());
  if (done + 2 * lanes <= count) {
    body(floats, done, Count<2>());
    done += 2 * lanes;
  }
  for_columns(count - done, [&](auto tag, int64_t c) HWY_ATTR { body(tag, done + c, Count<1>()); });
}

template <class Tag>
HWY_INLINE void store_or_add(hn::Vec<Tag> values, Tag tag, bool add, hn::TFromD<Tag>* to) {
  hn::StoreU(add ? hn::Add(hn::LoadU(tag, to), values) : values, tag, to);
}

inline void copy_rows(View<const float> from, FloatTarget out) {
  for (int64_t row = 0; row < from.rows; ++row) {
    for_columns(from.cols, [&](auto tag, int64_t c) HWY_ATTR {
      store_or_add(hn::LoadU(tag, from.row(row) + c), tag, out.add, out.values.row(row) + c);
    });
  }
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
