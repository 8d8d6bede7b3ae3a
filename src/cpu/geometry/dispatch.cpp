#include "cpu/geometry/geometry_kernels.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/interruption.hpp"
#include "cpu/tuning.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/geometry/dispatch.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/geometry/cells-inl.h"
#include "cpu/geometry/farthest-inl.h"
#include "cpu/geometry/scan-inl.h"
#include "cpu/geometry/sweep-inl.h"

namespace kpconv::cpu::HWY_NAMESPACE {

const GeometryKernels* geometry_table() {
  static constexpr GeometryKernels table{bounds, subsampling_items, search_items, sweep, scan, take_farthest};
  return &table;
}

}  // namespace kpconv::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace kpconv::cpu {

HWY_EXPORT(geometry_table);

const GeometryKernels& geometry_kernels() { return *HWY_DYNAMIC_DISPATCH(geometry_table)(); }

}  // namespace kpconv::cpu
#endif
