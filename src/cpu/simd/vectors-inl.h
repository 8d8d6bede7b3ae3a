/// The vector types that all kernels use.

#if defined(KPCONV_CPU_SIMD_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_SIMD_VECTORS_INL_H
#undef KPCONV_CPU_SIMD_VECTORS_INL_H
#else
#define KPCONV_CPU_SIMD_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include "core/numbers.hpp"
#include "cpu/simd/mask_table.hpp"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using IntTag = hn::RebindToSigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;

constexpr FloatTag floats;
constexpr IntTag ints;

/// A constant, because the build leaves out the targets whose vectors have no fixed size.
constexpr int64_t lanes = hn::MaxLanes(floats);

/// Moves the lanes that a mask selects to the front of a vector. Highway's own `Compress` is used only where
/// it is one instruction: elsewhere, in version 1.0, it copies its table to the stack on every call.
#if HWY_TARGET <= HWY_AVX3 || HWY_TARGET == HWY_SCALAR
class Selection {
 public:
  HWY_INLINE explicit Selection(hn::Mask<FloatTag> mask) : mask_(mask) {}
  HWY_INLINE int64_t size() const { return static_cast<int64_t>(hn::CountTrue(floats, mask_)); }
  HWY_INLINE Floats of(Floats values) const { return hn::Compress(values, mask_); }

 private:
  hn::Mask<FloatTag> mask_;
};
#else
class Selection {
 public:
  HWY_INLINE explicit Selection(hn::Mask<FloatTag> mask) {
    uint8_t bits[8];
    hn::StoreMaskBits(floats, mask, bits);
    bits_ = bits[0];
  }
  HWY_INLINE int64_t size() const { return static_cast<int64_t>(hwy::PopCount(bits_)); }
  HWY_INLINE Floats of(Floats values) const {
    return hn::TableLookupLanes(values, hn::SetTableIndices(floats, lanes_of_masks<lanes>[bits_].data()));
  }

 private:
  uint64_t bits_;
};
#endif

/// Stores a whole vector that begins with the selected lanes.
HWY_INLINE void store_selected(const Selection& selection, Floats values, float* to) {
  hn::StoreU(selection.of(values), floats, to);
}

HWY_INLINE void store_selected(const Selection& selection, Ints values, int32_t* to) {
  hn::StoreU(hn::BitCast(ints, selection.of(hn::BitCast(floats, values))), ints, to);
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
