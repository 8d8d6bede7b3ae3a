/// The passes of a norm and of its gradient. Sums are in double.

#if defined(KPCONV_CPU_LAYERS_NORMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_LAYERS_NORMS_INL_H
#undef KPCONV_CPU_LAYERS_NORMS_INL_H
#else
#define KPCONV_CPU_LAYERS_NORMS_INL_H
#endif

#include <algorithm>

#include "cpu/layers/columns-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

/// Calls `body(tag, row, column, slot)` for every element. `column` may run on into the next rows, and `slot`
/// is the place in an array of channels.
template <class Lane, class Body>
HWY_INLINE void for_elements(const FoldedRows& rows, const Body& body) {
  const int64_t step = rows.dense ? rows.fold : 1;
  int64_t first_slot = 0;
  for (int64_t row = rows.begin; row < rows.end; row += step) {
    const int64_t count = std::min(step, rows.end - row) * rows.channels;
    for_columns<Lane>(count, [&](auto tag, int64_t c) HWY_ATTR { body(tag, row, c, first_slot + c); });
    first_slot += count;
    if (first_slot == rows.fold * rows.channels) first_slot = 0;
  }
}

/// Lets `add(tag, row, column, slot, first, second)` add every element to its slot of the two rows of `sums`.
template <class Add>
HWY_INLINE void sum_elements(const FoldedRows& rows, View<double> sums, const Add& add) {
  FoldedRows top = rows;
  while (top.begin < rows.end) {
    top.end = std::min(top.begin + rows.fold, rows.end);
    const bool deep = rows.end - top.begin >= tuning::rows_per_sum * rows.fold;
    const int64_t rows_summed = deep ? tuning::rows_per_sum : 1;
    for_elements<double>(top, [&](auto tag, int64_t row, int64_t c, int64_t slot) HWY_ATTR {
      auto first = hn::LoadU(tag, sums.row(0) + slot);
      auto second = hn::LoadU(tag, sums.row(1) + slot);
      for (int64_t i = 0; i < rows_summed; ++i) add(tag, row + i * rows.fold, c, slot, first, second);
      hn::StoreU(first, tag, sums.row(0) + slot);
      hn::StoreU(second, tag, sums.row(1) + slot);
    });
    top.begin += rows_summed * rows.fold;
  }
}

inline void sum_powers(FoldedRows rows, View<const float> features, const float* center, View<double> sums) {
  sum_elements(rows, sums,
               [&](auto tag, int64_t row, int64_t c, int64_t slot, auto& sum, auto& squares) HWY_ATTR {
                 const hn::Rebind<float, decltype(tag)> narrow;
                 const auto x = hn::Sub(hn::PromoteTo(tag, hn::LoadU(narrow, features.row(row) + c)),
                                        hn::PromoteTo(tag, hn::LoadU(narrow, center + slot)));
                 sum = hn::Add(sum, x);
                 squares = hn::MulAdd(x, x, squares);
               });
}

inline void normalize(FoldedRows rows, NormJob given) {
  const NormJob job = given;  // A local copy stays in registers across the stores.
  for_elements<float>(rows, [&](auto tag, int64_t row, int64_t c, int64_t slot) HWY_ATTR {
    const auto x = hn::Sub(hn::LoadU(tag, job.features.row(row) + c), hn::LoadU(tag, job.center + slot));
    auto y = hn::MulAdd(x, hn::LoadU(tag, job.scale + slot), hn::LoadU(tag, job.bias + slot));
    if (job.residual.data != nullptr) y = hn::Add(y, hn::LoadU(tag, job.residual.row(row) + c));
    hn::StoreU(hn::Max(hn::Mul(y, hn::Set(tag, job.negative_slope)), y), tag, job.out.row(row) + c);
  });
}

template <class Tag>
HWY_INLINE hn::Vec<Tag> gradient_term(Tag tag, const NormTerms& terms, int64_t row, int64_t column) {
  const auto gradient = hn::LoadU(tag, terms.gradient.row(row) + column);
  if (terms.result.data == nullptr) return gradient;
  return hn::IfThenElse(hn::Gt(hn::LoadU(tag, terms.result.row(row) + column), hn::Zero(tag)), gradient,
                        hn::Mul(gradient, hn::Set(tag, terms.negative_slope)));
}

template <class Tag>
HWY_INLINE hn::Vec<Tag> feature_term(Tag tag, const NormTerms& terms, int64_t row, int64_t column,
                                     int64_t slot) {
  if (terms.features.data == nullptr) return hn::Zero(tag);
  return hn::Sub(hn::LoadU(tag, terms.features.row(row) + column), hn::LoadU(tag, terms.center + slot));
}

inline void sum_gradients(FoldedRows rows, NormTerms given, View<double> sums) {
  const NormTerms terms = given;
  sum_elements(rows, sums,
               [&](auto tag, int64_t row, int64_t c, int64_t slot, auto& sum, auto& accumulators) HWY_ATTR {
                 const hn::Rebind<float, decltype(tag)> narrow;
                 const auto g = hn::PromoteTo(tag, gradient_term(narrow, terms, row, c));
                 sum = hn::Add(sum, g);
                 accumulators = hn::MulAdd(g, hn::PromoteTo(tag, feature_term(narrow, terms, row, c, slot)),
                                           accumulators);
               });
}

inline void normalize_backward(FoldedRows rows, NormGradientJob given) {
  const NormGradientJob job = given;
  for_elements<float>(rows, [&](auto tag, int64_t row, int64_t c, int64_t slot) HWY_ATTR {
    const auto g = gradient_term(tag, job.terms, row, c);
    if (job.features.values.data != nullptr) {
      const auto through_moments =
          hn::MulAdd(feature_term(tag, job.terms, row, c, slot), hn::LoadU(tag, job.feature_scale + slot),
                     hn::LoadU(tag, job.offset + slot));
      store_or_add(hn::MulAdd(g, hn::LoadU(tag, job.scale + slot), through_moments), tag, job.features.add,
                   job.features.values.row(row) + c);
    }
    if (job.residual.values.data != nullptr)
      store_or_add(g, tag, job.residual.add, job.residual.values.row(row) + c);
  });
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
