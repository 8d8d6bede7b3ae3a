#include "cpu/convolution/feature_kernels.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "cpu/tuning.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/convolution/dispatch.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/convolution/convolve-inl.h"
#include "cpu/convolution/convolve_gradients-inl.h"
#include "cpu/convolution/gemm-inl.h"
#include "cpu/convolution/regularizer-inl.h"

namespace kpconv::cpu::HWY_NAMESPACE {

const DepthwiseKernels& depthwise_table();

const FeatureKernels* feature_table() {
  static const FeatureKernels table{hwy::TargetName(HWY_TARGET),
                                    lanes,
                                    panel_width,
                                    feature_step,
                                    convolve_tile,
                                    gradient_tile,
                                    move_kernels,
                                    regularize_tile,
                                    linear_tile,
                                    runs_fixed_point() ? round_rows : nullptr,
                                    depthwise_table()};
  return &table;
}

}  // namespace kpconv::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace kpconv::cpu {

HWY_EXPORT(feature_table);

const FeatureKernels& feature_kernels() { return *HWY_DYNAMIC_DISPATCH(feature_table)(); }

}  // namespace kpconv::cpu
#endif
