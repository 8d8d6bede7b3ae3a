#pragma once

// A linear layer with no shared memory.
//
// The weights are the A operand and the rows the B operand, of which a lane loads eight adjacent channels. A
// sum does not care which channel is called k, nor the output which column is called g, so the weights are
// packed to suit: `[32 outputs][K tile of 32][16 outputs][half][part][lane]` registers. A lane then ends with
// four adjacent outputs of each of its rows.

#include "cuda/kernels/features.cuh"

namespace kpconv::cuda {
namespace {

KPCONV_EVERYWHERE int64_t linear_registers(const PackParams& p) {
  return 4 * 128 * divide_up(p.outputs, 32) * divide_up(p.inputs, 32);
}

int64_t linear_fragment_words(const PackParams& p) { return linear_registers(p) * parts_in(p.type); }

template <class T>
__global__ __launch_bounds__(usual_threads) void pack_linear_kernel(const PackParams p) {
  require_ampere();
  const int64_t k_tiles = divide_up(p.inputs, 32);
  for (int64_t index = first_item(); index < linear_registers(p); index += item_step()) {
    const int64_t place = index % 4, lane = index / 4 % 32, half = index / 128 % 2, m = index / 256 % 2;
    const int64_t channel = index / 512 % k_tiles * 32 + lane % 4 * 8 + half * 4 + place / 2 * 2;
    const int64_t column = index / 512 / k_tiles * 32 + lane / 4 * 4 + m * 2 + place % 2;
    const auto weight = [&](int64_t input) {
      return input < p.inputs && column < p.outputs ? p.weights[input * p.outputs + column] : 0.0F;
    };
    store_weights<T>(p.fragments, index, weight(channel), weight(channel + 1));
  }
}

void pack_linear(Queue& queue, const PackParams& p) {
  launch(queue, "pack_linear", KERNEL_FOR(p.type, pack_linear_kernel), p, {},
         divide_up(linear_registers(p), usual_threads));
}

// A warp takes 8 R rows and 32 NT outputs. WN of a block's four warps lie side by side.
template <class T, int R, int NT, int WN>
__global__ __launch_bounds__(128, 2) void linear_kernel(const LinearParams p) {
  require_ampere();
  constexpr int parts = parts_of<T>, block_rows = 8 * R * (4 / WN);
  const int g = lane_index() / 4, t = lane_index() % 4, count = live(p.out.rows);
  const auto k_tiles = static_cast<int>(divide_up(p.features.cols, 32));
  const auto column_tiles = static_cast<int>(divide_up(p.out.matrix.cols, 32));
  const auto across = static_cast<int>(divide_up(column_tiles, NT * WN));
  for (int64_t task = blockIdx.x; task / across * block_rows < count; task += gridDim.x) {
    const int first_row = static_cast<int>(task / across) * block_rows + warp_index() / WN * 8 * R;
    const int first_tile = (static_cast<int>(task % across) * WN + warp_index() % WN) * NT;
    if (first_row >= count || first_tile >= column_tiles) continue;

    float sums[NT][2][R][4] = {};
    ROLLED for (int k_tile = 0; k_tile < k_tiles; ++k_tile) {
      Run<T, 8> x[R] = {};
      UNROLLED for (int r = 0; r < R; ++r) {
        if (first_row + 8 * r + g < count)
          x[r] = Run<T, 8>::load(p.features, first_row + 8 * r + g, 32 * k_tile + 8 * t);
      }
      UNROLLED for (int half = 0; half < 2; ++half) {
        Fragment<T, 2> rows[R];
        UNROLLED for (int i = 0; i < 2 * R; ++i) x[i / 2].pair_into(rows[i / 2], i % 2, 2 * half + i % 2);
        UNROLLED for (int i = 0; i < 2 * NT; ++i) {
          const int64_t tile = int64_t{min(first_tile + i / 2, column_tiles - 1)} * k_tiles + k_tile;
          const auto* from =
              &vector_at<const Registers>(p.fragments) + (4 * tile + i % 2 * 2 + half) * parts * 32;
          Fragment<T, 4> weights;
          UNROLLED for (int part = 0; part < parts; ++part) {
            const Registers loaded = from[32 * part + lane_index()];
            UNROLLED for (int place = 0; place < 4; ++place) weights.parts[part][place] = loaded.words[place];
          }
          UNROLLED for (int r = 0; r < R; ++r) multiply(sums[i / 2][i % 2][r], weights, rows[r]);
        }
      }
    }

    UNROLLED for (int n = 0; n < NT; ++n) {
      const int column = 32 * (first_tile + n) + 4 * g;
      if (column >= p.out.matrix.cols) continue;
      const auto row_of = [&](int i) { return first_row + i / 2 * 8 + 2 * t + i % 2; };
      // All residuals are asked for before the first store, which they would otherwise wait for.
      Four residuals[2 * R] = {};
      UNROLLED for (int i = 0; i < 2 * R; ++i) {
        if (row_of(i) < count) residuals[i] = residual_of(p.out, row_of(i), column);
      }
      UNROLLED for (int i = 0; i < 2 * R; ++i) {
        const float(&low)[4] = sums[n][0][i / 2], (&high)[4] = sums[n][1][i / 2];
        if (row_of(i) < count)
          finish(p.out, row_of(i), column, {{low[i % 2], low[i % 2 + 2], high[i % 2], high[i % 2 + 2]}},
                 residuals[i]);
      }
    }
  }
}

template <int R, int NT, int WN>
constexpr TileShape linear_shape(const char* name) {
  constexpr int rows = 8 * R * (4 / WN), columns = 32 * NT * WN;
  struct Calls {
    static bool fits(const Card& /*card*/, Storage /*type*/, int /*width*/) { return true; }
    static void linear(Queue& queue, const LinearParams& p) {
      const auto kernel =
          by_storage(p.features.type, [](auto value) { return linear_kernel<decltype(value), R, NT, WN>; });
      launch(queue, "linear", kernel, p, p.out.rows,
             divide_up(p.out.rows.capacity, rows) * divide_up(p.out.matrix.cols, columns), 128);
    }
  };
  return {name, rows, columns, 0, Calls::fits, nullptr, Calls::linear};
}

}  // namespace
}  // namespace kpconv::cuda
