#pragma once

// Pooling, gathering and depthwise convolution. A thread takes four channels of a row.

#include "cuda/kernels/features.cuh"

namespace kpconv::cuda {
namespace {

// Stores `compute(row, column)` for this thread's places in the output.
template <class Compute>
DEVICE void for_each_four(const Output& out, const Compute& compute) {
  require_ampere();
  const int64_t per_row = divide_up(out.matrix.cols, 4), count = live(out.rows) * per_row;
  for (int64_t item = first_item(); item < count; item += item_step()) {
    const int64_t row = item / per_row;
    const auto column = static_cast<int>(4 * (item - row * per_row));
    finish(out, row, column, compute(row, column), residual_of(out, row, column));
  }
}

template <class T>
__global__ __launch_bounds__(usual_threads) void max_pool_kernel(const RowParams p) {
  for_each_four(p.out, [&](int64_t row, int column) {
    Four best{{-INFINITY, -INFINITY, -INFINITY, -INFINITY}};
    int found = 0;
    _Pragma("unroll 8") for (int slot = 0; slot < p.table.width; ++slot) {
      const int source = p.table.data[row * p.table.stride + slot];
      if (!is_row(source, p.features.rows)) continue;
      const Four x = load_four<T>(p.features, source, column);
      UNROLLED for (int i = 0; i < 4; ++i) best.at[i] = fmaxf(best.at[i], x.at[i]);
      ++found;
    }
    if (found == 0 || (p.padding_is_zero && found < p.table.width)) {
      UNROLLED for (float& value : best.at) value = fmaxf(value, 0.0F);
    }
    return best;
  });
}

void max_pool(Queue& queue, const RowParams& p) {
  launch_over(queue, "max_pool", KERNEL_FOR(p.features.type, max_pool_kernel), p, p.out.rows,
              divide_up(p.out.matrix.cols, 4));
}

// With its epilogue, this is also a plain sum, activation or change of type.
template <class T>
__global__ __launch_bounds__(usual_threads) void gather_rows_kernel(const RowParams p) {
  for_each_four(p.out, [&](int64_t row, int column) {
    const int source = p.table.data != nullptr ? p.table.data[row * p.table.stride] : static_cast<int>(row);
    return is_row(source, p.features.rows) ? load_four<T>(p.features, source, column) : Four{};
  });
}

void gather_rows(Queue& queue, const RowParams& p) {
  launch_over(queue, "gather_rows", KERNEL_FOR(p.features.type, gather_rows_kernel), p, p.out.rows,
              divide_up(p.out.matrix.cols, 4));
}

template <class T>
__global__ __launch_bounds__(usual_threads) void depthwise_kernel(const DepthwiseParams p) {
  const Table& table = p.rows.table;
  for_each_four(p.rows.out, [&](int64_t row, int column) {
    const int channels = p.weights.cols, per_head = channels / max(p.heads, 1);
    Four sum{};
    _Pragma("unroll 4") for (int slot = 0; slot < table.width; ++slot) {
      const int point = p.nearest_points[row * table.width + slot];
      if (point < 0) continue;
      const float influence = p.influences[row * table.width + slot];
      const Four x = load_four<T>(p.rows.features, table.data[row * table.stride + slot], column);
      const Four weights = load_four<float>(p.weights, point, column);
      float scale = influence;
      UNROLLED for (int i = 0; i < 4; ++i) {
        if (p.heads != 0 && (i == 0 || per_head % 4 != 0)) {
          const float* logits = static_cast<const float*>(p.attention.data) + row * p.attention.stride;
          scale = __fdividef(influence,
                             1 + __expf(-logits[point * p.heads + min(column + i, channels - 1) / per_head]));
        }
        sum.at[i] = fmaf(scale * weights.at[i], x.at[i], sum.at[i]);
      }
    }
    return sum;
  });
}

void convolve_depthwise(Queue& queue, const DepthwiseParams& p) {
  launch_over(queue, "convolve_depthwise", KERNEL_FOR(p.rows.features.type, depthwise_kernel), p,
              p.rows.out.rows, divide_up(p.weights.cols, 4));
}

// Any architecture runs this one.
__global__ __launch_bounds__(usual_threads) void check_table_kernel(const CheckTableParams p) {
  for (int64_t item = first_item(); item < int64_t{p.rows} * p.table.width; item += item_step()) {
    const int entry = p.table.data[item / p.table.width * p.table.stride + item % p.table.width];
    if (entry < -1 || entry > p.supports)
      *p.complaint = (p.supports + 2ULL) << 32 | static_cast<unsigned>(entry);
  }
}

void check_table(Queue& queue, const CheckTableParams& p) {
  launch_over(queue, "check_table", check_table_kernel, p, {p.rows}, divide_up(p.table.width, 4));
}

}  // namespace
}  // namespace kpconv::cuda
