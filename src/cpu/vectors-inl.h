/// The vector types that all kernels use.

#if defined(KPCONV_CPU_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_VECTORS_INL_H
#undef KPCONV_CPU_VECTORS_INL_H
#else
#define KPCONV_CPU_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include "core/numbers.hpp"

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

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
