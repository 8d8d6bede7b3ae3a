/// Squared distances, rounded step by step as on every other device.

#if defined(KPCONV_CPU_GEOMETRY_DISTANCES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_GEOMETRY_DISTANCES_INL_H
#undef KPCONV_CPU_GEOMETRY_DISTANCES_INL_H
#else
#define KPCONV_CPU_GEOMETRY_DISTANCES_INL_H
#endif

#include "cpu/geometry/point_set.hpp"
#include "cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

HWY_INLINE Floats squared_lengths(Floats dx, Floats dy, Floats dz) {
  return hn::Add(hn::Add(hn::Mul(dx, dx), hn::Mul(dy, dy)), hn::Mul(dz, dz));
}

/// One point in every lane.
struct Query {
  HWY_INLINE explicit Query(const Point& point)
      : x(hn::Set(floats, point[0])), y(hn::Set(floats, point[1])), z(hn::Set(floats, point[2])) {}

  HWY_INLINE Floats squared_distances(Floats to_x, Floats to_y, Floats to_z) const {
    return squared_lengths(hn::Sub(to_x, x), hn::Sub(to_y, y), hn::Sub(to_z, z));
  }

  Floats x, y, z;
};

/// A bit for each lane that the mask selects.
HWY_INLINE uint32_t bits_of(hn::Mask<FloatTag> mask) {
  uint8_t bytes[8] = {};
  hn::StoreMaskBits(floats, mask, bytes);
  return bytes[0] | uint32_t{bytes[1]} << 8;
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
