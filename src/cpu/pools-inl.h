/// Pooling over lists of rows, and the gradients of pooling.

#if defined(KPCONV_CPU_POOLS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_POOLS_INL_H
#undef KPCONV_CPU_POOLS_INL_H
#else
#define KPCONV_CPU_POOLS_INL_H
#endif

#include <cmath>
#include <limits>

#include "cpu/columns-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

/// Two chains of comparisons hide each other's latency.
template <class Tag>
HWY_INLINE hn::Vec<Tag> largest_of(Tag tag, const View<const float>& features, const int32_t* rows,
                                   int64_t count, int64_t column, float floor) {
  auto even = hn::Set(tag, floor);
  auto odd = even;
  if (count % 2 != 0) odd = hn::Max(hn::LoadU(tag, features.row(rows[count - 1]) + column), odd);
  for (int64_t i = 0; i + 1 < count; i += 2) {
    even = hn::Max(hn::LoadU(tag, features.row(rows[i]) + column), even);
    odd = hn::Max(hn::LoadU(tag, features.row(rows[i + 1]) + column), odd);
  }
  return hn::Max(even, odd);
}

inline void pool_lists(RowLists lists, Reduction reduction, View<const float> features, Target out) {
  for (int64_t list = 0; list < out.values.rows; ++list) {
    const int32_t* rows = lists.members + lists.starts[list];
    const int64_t count = lists.starts[list + 1] - lists.starts[list];
    for_columns(features.cols, [&](auto tag, int64_t c) HWY_ATTR {
      auto pooled = hn::Zero(tag);
      if (reduction == Reduction::max) {
        if (count > 0) pooled = largest_of(tag, features, rows, count, c, -INFINITY);
      } else {
        for (int64_t i = 0; i < count; ++i)
          pooled = hn::Add(pooled, hn::LoadU(tag, features.row(rows[i]) + c));
        if (reduction == Reduction::mean && count > 0)
          pooled = hn::Div(pooled, hn::Set(tag, static_cast<float>(count)));
      }
      store_or_add(pooled, tag, out.add, out.values.row(list) + c);
    });
  }
}

template <class Tag>
HWY_INLINE hn::Vec<Tag> if_won(Tag tag, const int32_t* winners, int64_t row, hn::Vec<Tag> gradient) {
  const hn::RebindToSigned<Tag> ids;
  const auto won = hn::Eq(hn::LoadU(ids, winners), hn::Set(ids, static_cast<int32_t>(row)));
  return hn::IfThenElseZero(hn::RebindMask(tag, won), gradient);
}

inline void spread_cells(View<const int32_t> cell_of_rows, int64_t first, const int32_t* starts,
                         View<const int32_t> winners, View<const float> gradient, Target out) {
  for (int64_t row = 0; row < cell_of_rows.rows; ++row) {
    const int32_t cell = cell_of_rows(row);
    const bool real = cell >= 0 && cell < gradient.rows;
    const float share =
        real && starts != nullptr ? 1 / static_cast<float>(starts[cell + 1] - starts[cell]) : 1;
    for_columns(out.values.cols, [&](auto tag, int64_t c) HWY_ATTR {
      auto own = real ? hn::Mul(hn::LoadU(tag, gradient.row(cell) + c), hn::Set(tag, share)) : hn::Zero(tag);
      if (real && winners.data != nullptr) own = if_won(tag, winners.row(cell) + c, first + row, own);
      store_or_add(own, tag, out.add, out.values.row(row) + c);
    });
  }
}

inline void find_winners(View<const float> features, const int32_t* rows, int64_t count, float floor,
                         int32_t* winners) {
  for_columns(features.cols, [&](auto tag, int64_t c) HWY_ATTR {
    const hn::RebindToSigned<decltype(tag)> ids;
    const auto best = largest_of(tag, features, rows, count, c, floor);
    auto winner = hn::Set(ids, std::numeric_limits<int32_t>::max());
    for (int64_t i = 0; i < count; ++i) {
      const auto holds = hn::RebindMask(ids, hn::Eq(hn::LoadU(tag, features.row(rows[i]) + c), best));
      winner = hn::IfThenElse(holds, hn::Min(winner, hn::Set(ids, rows[i])), winner);
    }
    hn::StoreU(winner, ids, winners + c);
  });
}

inline void collect_winnings(RowLists readers, int64_t first, View<const int32_t> winners,
                             View<const float> gradient, Target out) {
  for (int64_t row = 0; row < out.values.rows; ++row) {
    const int32_t* list = readers.members + readers.starts[row];
    const int64_t count = readers.starts[row + 1] - readers.starts[row];
    for_columns(out.values.cols, [&](auto tag, int64_t c) HWY_ATTR {
      auto sum = hn::Zero(tag);
      for (int64_t i = 0; i < count; ++i) {
        if (i > 0 && list[i] == list[i - 1]) continue;  // Named twice, it still wins once.
        const auto offered = hn::LoadU(tag, gradient.row(list[i]) + c);
        sum = hn::Add(sum, if_won(tag, winners.row(list[i]) + c, first + row, offered));
      }
      store_or_add(sum, tag, out.add, out.values.row(row) + c);
    });
  }
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
