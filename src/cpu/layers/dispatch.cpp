#include "cpu/layers/row_kernels.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu/tuning.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layers/dispatch.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/layers/norms-inl.h"
#include "cpu/layers/pooling-inl.h"
#include "cpu/layers/training-inl.h"

namespace kpconv::cpu::HWY_NAMESPACE {

const RowKernels* row_table() {
  static const RowKernels table{sum_powers,       normalize,  sum_gradients, normalize_backward,
                                copy_rows,        pool_lists, spread_cells,  find_winners,
                                collect_winnings, max_pool,   find_bad_row,  multiply_transposed,
                                cross_entropy,    adam_step};
  return &table;
}

}  // namespace kpconv::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace kpconv::cpu {

HWY_EXPORT(row_table);

const RowKernels& row_kernels() { return *HWY_DYNAMIC_DISPATCH(row_table)(); }

}  // namespace kpconv::cpu
#endif
