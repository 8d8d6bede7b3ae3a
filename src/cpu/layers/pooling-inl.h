/// Loops over lists and tables of rows, and the gradients of pooling.

#if defined(KPCONV_CPU_LAYERS_POOLING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_LAYERS_POOLING_INL_H
#undef KPCONV_CPU_LAYERS_POOLING_INL_H
#else
#define KPCONV_CPU_LAYERS_POOLING_INL_H
#endif

#include <cmath>
#include <limits>

#include "cpu/layers/columns-inl.h"
#include "cpu/simd/tables-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

inline void pool_lists(RowLists lists, Reduction reduction, View<const float> features, FloatTarget out) {
  for (int64_t list = 0; list < out.values.rows; ++list) {
    const int32_t* rows = lists.members + lists.starts[list];
    const int64_t count = lists.starts[list + 1] - lists.starts[list];
    const bool largest = reduction == Reduction::max && count > 0;
    for_column_blocks(features.cols,
                      [&]<int Vectors>(auto tag, int64_t c, Count<Vectors> /*vectors*/) HWY_ATTR {
                        hn::Vec<decltype(tag)> pooled[Vectors];
                        for (int v = 0; v < Vectors; ++v) pooled[v] = hn::Set(tag, largest ? -INFINITY : 0);
                        for (int64_t i = 0; i < count; ++i) {
                          for (int v = 0; v < Vectors; ++v) {
                            const auto x = hn::LoadU(tag, features.row(rows[i]) + c + v * lanes);
                            pooled[v] = largest ? hn::Max(x, pooled[v]) : hn::Add(x, pooled[v]);
                          }
                        }
#pragma GCC unroll 4
                        for (int v = 0; v < Vectors; ++v) {
                          if (reduction == Reduction::mean && count > 0)
                            pooled[v] = hn::Div(pooled[v], hn::Set(tag, static_cast<float>(count)));
                          store_or_add(pooled[v], tag, out.add, out.values.row(list) + c + v * lanes);
                        }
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
                         View<const int32_t> winners, View<const float> gradient, FloatTarget out) {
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
  for_column_blocks(
      features.cols, [&]<int Vectors>(auto tag, int64_t c, Count<Vectors> /*vectors*/) HWY_ATTR {
        const hn::RebindToSigned<decltype(tag)> ids;
        hn::Vec<decltype(tag)> best[Vectors];
        hn::Vec<decltype(ids)> winner[Vectors];
        for (int v = 0; v < Vectors; ++v) {
          best[v] = hn::Set(tag, floor);
          winner[v] = hn::Set(ids, std::numeric_limits<int32_t>::max());
        }
        for (int64_t i = 0; i < count; ++i) {
          const auto id = hn::Set(ids, rows[i]);
#pragma GCC unroll 4
          for (int v = 0; v < Vectors; ++v) {
            const auto x = hn::LoadU(tag, features.row(rows[i]) + c + v * lanes);
            const auto tied =
                hn::IfThenElse(hn::RebindMask(ids, hn::Eq(x, best[v])), hn::Min(winner[v], id), winner[v]);
            winner[v] = hn::IfThenElse(hn::RebindMask(ids, hn::Gt(x, best[v])), id, tied);
            best[v] = hn::Max(x, best[v]);
          }
        }
        for (int v = 0; v < Vectors; ++v) hn::StoreU(winner[v], ids, winners + c + v * lanes);
      });
}

inline void collect_winnings(RowLists readers, int64_t first, View<const int32_t> winners,
                             View<const float> gradient, FloatTarget out) {
  for (int64_t row = 0; row < out.values.rows; ++row) {
    const int32_t* list = readers.members + readers.starts[row];
    const int64_t count = readers.starts[row + 1] - readers.starts[row];
    for_column_blocks(out.values.cols, [&]<int Vectors>(auto tag, int64_t c,
                                                        Count<Vectors> /*vectors*/) HWY_ATTR {
      hn::Vec<decltype(tag)> sums[Vectors];
      for (int v = 0; v < Vectors; ++v) sums[v] = hn::Zero(tag);
      for (int64_t i = 0; i < count; ++i) {
        if (i > 0 && list[i] == list[i - 1]) continue;  // Named twice, it still wins once.
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) {
          const auto offered = hn::LoadU(tag, gradient.row(list[i]) + c + v * lanes);
          sums[v] = hn::Add(sums[v], if_won(tag, winners.row(list[i]) + c + v * lanes, first + row, offered));
        }
      }
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v)
        store_or_add(sums[v], tag, out.add, out.values.row(row) + c + v * lanes);
    });
  }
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
