#include "cpu/convolution/depthwise_kernels.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "cpu/tuning.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/convolution/depthwise_dispatch.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/convolution/depthwise-inl.h"

namespace kpconv::cpu::HWY_NAMESPACE {

/// The feature kernels of the same instruction set point to this.
const DepthwiseKernels& depthwise_table() {
  static const DepthwiseKernels table{link_tile, convolve_rows, reversed_rows, gradient_rows};
  return table;
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
