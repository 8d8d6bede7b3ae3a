#pragma once

// Launching, and what the warps and blocks of all kernels share.

#include <algorithm>
#include <cfloat>
#include <cstring>

#include "cuda/kernels/params.hpp"
#include "cuda/kernels/ptx.cuh"

namespace kpconv::cuda {
namespace {

constexpr unsigned whole_warp = ~0U;
constexpr int usual_threads = 256;

KPCONV_EVERYWHERE constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Every kernel loops over its work, so any number of blocks is right. Where only the device knows how much
// there is, a few for each SM do it.
template <class Params>
void launch(Queue& queue, const char* name, void (*kernel)(Params), const Params& params, Rows rows,
            int64_t blocks, int threads = usual_threads, int shared_bytes = 0) {
  const int64_t limit = rows.count != nullptr ? int64_t{4096} / threads * queue.card.processors : 1 << 30;
  const auto call_on_host = [](const Launch& given) {
    Params copy;
    std::memcpy(&copy, given.params, sizeof copy);
    reinterpret_cast<void (*)(Params)>(const_cast<void*>(given.kernel))(copy);
  };
  Launch made{name,
              reinterpret_cast<const void*>(kernel),
              call_on_host,
              static_cast<int>(std::clamp<int64_t>(blocks, 1, limit)),
              threads,
              shared_bytes,
              {}};
  static_assert(sizeof params <= sizeof made.params);
  std::memcpy(made.params, &params, sizeof params);
  queue.push(made);
}

// With `per_row` threads for each row.
template <class Params>
void launch_over(Queue& queue, const char* name, void (*kernel)(Params), const Params& params, Rows rows,
                 int64_t per_row = 1) {
  launch(queue, name, kernel, params, rows, divide_up(rows.capacity * per_row, usual_threads));
}

DEVICE int lane_index() { return static_cast<int>(threadIdx.x % 32); }
DEVICE int warp_index() { return static_cast<int>(threadIdx.x / 32); }
DEVICE int64_t first_item() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
DEVICE int64_t item_step() { return int64_t{gridDim.x} * blockDim.x; }

DEVICE int live(Rows rows) { return rows.count != nullptr ? min(*rows.count, rows.capacity) : rows.capacity; }
DEVICE bool is_row(int index, int rows) { return static_cast<unsigned>(index) < static_cast<unsigned>(rows); }
DEVICE bool is_finite(float value) { return fabsf(value) <= FLT_MAX; }

struct Point {
  float x, y, z;

  DEVICE bool finite() const { return is_finite(x) && is_finite(y) && is_finite(z); }
};

DEVICE Point point_of(const Points& points, int64_t row) {
  const float* from = points.data + row * points.stride;
  return {from[0], from[1], from[2]};
}

// The sum over this lane and those before it.
DEVICE int warp_scan(int value) {
  UNROLLED for (int step = 1; step < 32; step *= 2) {
    const int before = __shfl_up_sync(whole_warp, value, step);
    if (lane_index() >= step) value += before;
  }
  return value;
}

// The same over a block of `usual_threads`, all of which get the `total`.
DEVICE int block_scan(int value, int& total) {
  __shared__ int of_warps[usual_threads / 32];
  value = warp_scan(value);
  if (lane_index() == 31) of_warps[warp_index()] = value;
  __syncthreads();
  total = 0;
  UNROLLED for (int warp = 0; warp < usual_threads / 32; ++warp) {
    if (warp < warp_index()) value += of_warps[warp];
    total += of_warps[warp];
  }
  __syncthreads();
  return value;
}

__global__ __launch_bounds__(usual_threads) void clear_kernel(const ClearParams p) {
  for (int64_t i = first_item(); i < p.count; i += item_step()) p.values[i] = 0;
}

void clear(Queue& queue, const ClearParams& p) {
  launch(queue, "clear", clear_kernel, p, {}, divide_up(p.count, 4 * usual_threads));
}

}  // namespace
}  // namespace kpconv::cuda
