#pragma once

// The tile GEMM on tensor cores, and the layers that use it. Its counterpart is gpu/kernels/tile_gemm.cl. It
// follows the shared kernels and cuda/ptx.cuh.
//
// In mma.m16n8k8, lane 4 * g + t holds rows g and g + 8 of A at values of K t and t + 4, column g of B at
// those values of K, and rows g and g + 8 of C at columns 2t and 2t + 1. A sum does not care which k is
// called t, nor the output which column is called g, so both are renamed until every load and store is a
// float4.

namespace kpconv::gpu {

constexpr int warp_lanes = 32;

// A part is 16 values of K, two instructions' worth, of which a lane holds one float4. The eight lanes that
// shared memory serves together read every other float4 of two rows, and an odd stride puts those on
// different banks.
FUNCTION int float4_in_part(int part, int lane) { return part / 2 * 8 + lane % 4 * 2 + part % 2; }

// Two fragments interleave their columns, so that a lane ends with four adjacent outputs.
FUNCTION int column_in_fragment(int fragment, int lane) {
  const int g = lane / 4;
  return fragment / 2 * 16 + g / 2 * 4 + fragment % 2 * 2 + g % 2;
}

// Reorders what `pack_weights` made, so that a warp reads a part of a fragment as 512 adjacent bytes.
KERNEL(block_size)
void pack_fragments(const float* packed, int columns, int64 vecs, float4* fragments) {
  const int64 index = item_index();
  if (index >= vecs) return;
  const int lane = static_cast<int>(index % warp_lanes);
  const int fragment = static_cast<int>(index / warp_lanes % (columns / 8));
  const int64 part = index / warp_lanes / (columns / 8);
  const int64 gemm_k = part / 2 * 32 + 4 * float4_in_part(static_cast<int>(part % 2), lane);
  const float* from = packed + gemm_k * columns + column_in_fragment(fragment, lane);
  fragments[index] = make_float4(from[0], from[columns], from[2 * columns], from[3 * columns]);
}

// With `Split`, each factor is the sum of two TF32 numbers, and three products give float32's accuracy.
template <int Columns, bool Split>
struct TensorGemm {
  static constexpr int warps_across = Columns <= 32 ? 1 : Columns <= 128 ? 2 : 4;
  static constexpr int warps_down = block_size / warp_lanes / warps_across;
  // A warp's share of the tile, in fragments of 16 rows by 8 columns. Each of `sums` is one of them.
  static constexpr int down = TILE_ROWS(Columns) / warps_down / 16;
  static constexpr int across = Columns / warps_across / 8;
  static_assert(down * across == SUMS_PER_THREAD(Columns) && across % 2 == 0 &&
                LEFT_STRIDE(Columns) % 2 == 1);

  // A lane's factors for the two instructions of a part.
  template <int Registers>
  struct Factors {
    uint high[2][Registers];
    uint low[2][Registers];

    FUNCTION void set(int instruction, int index, float value) {
      if constexpr (Split) {
        // Cutting bits off is exact and, unlike rounding, cannot make a large number infinite.
        high[instruction][index] = float_bits(value) & 0xffffe000U;
        low[instruction][index] = round_to_tf32(value - bits_float(high[instruction][index]));
      } else {
        high[instruction][index] = round_to_tf32(value);
      }
    }

    FUNCTION void set(int shallow_index, int deep_index, float4 vec) {
      set(0, shallow_index, vec.x);
      set(0, deep_index, vec.y);
      set(1, shallow_index, vec.z);
      set(1, deep_index, vec.w);
    }
  };

  static FUNCTION int lane() { return thread_index() % warp_lanes; }
  static FUNCTION int first_row() {
    return thread_index() / warp_lanes / warps_across * down * 16 + lane() / 4;
  }
  static FUNCTION int first_fragment() { return thread_index() / warp_lanes % warps_across * across; }

  static FUNCTION void add_part(const Factors<4>& a, const Factors<2>& b, float4& sum) {
    if constexpr (Split) {
      // Tensor cores round their sums toward zero. Over a deep layer that would add up to 1e-4, so they start
      // each part from zero, and the running sum is rounded to nearest.
      float4 part = splat(0.0F);
      UNROLL for (int i = 0; i < 2; ++i) {
        mma_m16n8k8(part, a.low[i], b.high[i]);
        mma_m16n8k8(part, a.high[i], b.low[i]);
      }
      // The low half of an infinity is NaN. This drops it, and leaves the answer to the high halves.
      part = larger(part, splat(-FLT_MAX));
      UNROLL for (int i = 0; i < 2; ++i) mma_m16n8k8(part, a.high[i], b.high[i]);
      sum = make_float4(sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w);
    } else {
      UNROLL for (int i = 0; i < 2; ++i) mma_m16n8k8(sum, a.high[i], b.high[i]);
    }
  }

  static FUNCTION void clear_sums(int columns, float4* sums) {
    require_tensor_cores();
    gpu::clear_sums(columns, sums);
  }

  static FUNCTION void multiply_tiles(int /*columns*/, const float4* left, const float4* right,
                                      float4* sums) {
    left += first_row() * LEFT_STRIDE(Columns);
    right += first_fragment() * warp_lanes + lane();
    NO_UNROLL for (int part = 0; part < TILE_K(Columns) / 16; ++part) {
      const float4* weights = right + part * (Columns / 8) * warp_lanes;
      Factors<4> a[down];
      UNROLL for (int m = 0; m < down; ++m) {
        const float4* upper = left + 16 * m * LEFT_STRIDE(Columns) + float4_in_part(part, lane());
        a[m].set(0, 2, upper[0]);
        a[m].set(1, 3, upper[8 * LEFT_STRIDE(Columns)]);
      }
      UNROLL for (int n = 0; n < across; ++n) {
        Factors<2> b;
        b.set(0, 1, __ldg(weights + n * warp_lanes));
        UNROLL for (int m = 0; m < down; ++m) add_part(a[m], b, sums[m * across + n]);
      }
    }
  }

  static FUNCTION void stage_band(int /*columns*/, const float4* sums, int band, float4* left) {
    const int first_column = 8 * first_fragment() - band * BAND_COLUMNS(Columns);
    if (first_column < 0 || first_column >= BAND_COLUMNS(Columns)) return;
    left += first_row() * LEFT_STRIDE(Columns) + first_column / 4 + lane() % 4;
    UNROLL for (int i = 0; i < down * across; i += 2) {
      float4* upper = left + i / across * 16 * LEFT_STRIDE(Columns) + i % across * 2;
      upper[0] = make_float4(sums[i].x, sums[i].y, sums[i + 1].x, sums[i + 1].y);
      upper[8 * LEFT_STRIDE(Columns)] = make_float4(sums[i].z, sums[i].w, sums[i + 1].z, sums[i + 1].w);
    }
  }
};

#define GEMM(name) TensorGemm<TILE_COLUMNS, true>::name
#define LAYER_NAME(name, columns) PASTE(tf32x3_##name, columns)
#define LAYER_BLOCKS ROOMY_TILE_BLOCKS
#include "gpu/kernels/layer_widths.cl"

#undef WITH_VARIANT_KERNELS
#undef WITH_TRAINING_KERNELS
#define GEMM(name) TensorGemm<TILE_COLUMNS, false>::name
#define LAYER_NAME(name, columns) PASTE(tf32_##name, columns)
#define LAYER_BLOCKS TILE_BLOCKS
#include "gpu/kernels/layer_widths.cl"

}  // namespace kpconv::gpu
