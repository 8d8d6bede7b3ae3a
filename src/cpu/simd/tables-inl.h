/// The supports in a row of a neighbour table.

#if defined(KPCONV_CPU_SIMD_TABLES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_SIMD_TABLES_INL_H
#undef KPCONV_CPU_SIMD_TABLES_INL_H
#else
#define KPCONV_CPU_SIMD_TABLES_INL_H
#endif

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

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
