#pragma once

/// Constants that change the speed, and at most the rounding of a result.

#include "core/numbers.hpp"

namespace kpconv::cpu::tuning {

/// The block of a GEMM that stays in registers, beside a row of weights and one broadcast feature.
struct RegisterBlock {
  int rows;
  int vectors;
};
constexpr RegisterBlock avx2_block{6, 2};    // 16 registers
constexpr RegisterBlock avx512_block{6, 4};  // 32 registers
constexpr RegisterBlock neon_block{5, 4};    // 32 registers, and compilers keep each row's broadcast in one
constexpr RegisterBlock sse_block{4, 2};     // 16 registers, and no fused multiply-add

/// The rows of a block that is one vector wide: enough to hide the latency of a multiply-add.
constexpr int narrow_block_rows = 8;

/// Queries in a convolution's tile. Few channels want the tile's edges in the first cache; many want each
/// weight used often once it is fetched.
constexpr int64_t narrow_tile_rows = 64;
constexpr int64_t wide_tile_rows = 192;
constexpr int64_t wide_tile_channels = 64;
constexpr int64_t max_tile_edges = 16384;

/// Edges that no kernel point can reach are dropped first, if they are over a quarter of this many.
constexpr int64_t sampled_edges = 256;

/// A reversed table's rows have any length, so a tile's edges are taken this many at a time.
constexpr int64_t reversed_piece_edges = 8192;

/// The weights' gradient is summed in blocks of rows, each with a copy of its own.
constexpr int64_t min_block_rows = 256;
constexpr int64_t max_blocks = 256;
constexpr int64_t max_block_floats = int64_t{8} << 20;
constexpr int64_t block_rows_per_channel = 8;

/// To reach this many blocks, they may be as many times shorter.
constexpr int64_t few_blocks = 4;

/// The links of a depthwise layer's gradient are taken this many at a time.
constexpr int64_t depthwise_piece_links = 64;

/// How far ahead KPConvX fetches its attention.
constexpr int64_t prefetched_attention_rows = 3;

/// Rows and columns in a linear layer's tile.
constexpr int64_t linear_tile_rows = 96;
constexpr int64_t linear_tile_columns = 128;

/// How far ahead a linear layer fetches its output and residual.
constexpr int64_t prefetched_rows = 12;

/// From this many inputs on, a layer's weights are unlikely to be in the cache.
constexpr int64_t streamed_k = 128;

/// In a smaller layer, rounding the rows to fixed point costs what the products save.
constexpr int64_t min_fixed_point_outputs = 32;
constexpr int64_t min_fixed_point_weights = 2048;

/// Up to this many inputs, computing all influences costs less than finding those that are not zero.
constexpr int64_t max_dense_inputs = 8;

/// Up to this many vector products for an edge, the closest kernel point's weights are applied to it
/// directly.
constexpr int64_t max_direct_products = 16;

/// With too few tiles for the threads, a convolution's outputs are split into groups no narrower than this.
constexpr int64_t narrowest_column_group = 128;

/// Items in a chunk of a parallel loop: where each costs a few cycles, and where each costs hundreds.
constexpr int64_t light_grain = 8192;
constexpr int64_t heavy_grain = 256;

/// A norm joins narrow rows until they have this many channels, so that its sums do not wait for each other.
constexpr int64_t folded_channels = 128;

/// The joined rows that are added to a sum while it is in a register.
constexpr int64_t rows_per_sum = 4;

/// A sum over all rows has at most this many blocks, which one thread joins.
constexpr int64_t max_sum_blocks = 128;

/// The side of a tile of `aᵀ b`, the rows that it takes at a time, and the fewest rows that are summed apart.
constexpr int64_t transposed_tile = 64;
constexpr int64_t transposed_step = 64;
constexpr int64_t min_transposed_rows = 256;

/// The side of a square that is transposed in the first cache.
constexpr int64_t transposed_square = 16;

/// Rows whose softmax is computed side by side. A multiple of every vector's lanes.
constexpr int64_t loss_rows = 64;

/// Multiply-adds that are worth waking a thread for.
constexpr int64_t min_task_work = 1 << 18;

constexpr int max_radix_bits = 11;

/// Items that one thread sorts on its own: enough to pay for their histograms, and few enough for its cache.
constexpr int64_t min_bucket = 4096;
constexpr int64_t max_bucket = 16384;

/// A cell with more candidates than this is first searched with a smaller radius.
constexpr int64_t crowded_candidates(int64_t cap) { return 256 + 24 * cap; }

/// A scan compares up to this many queries with each block of supports that it loads.
constexpr int64_t scan_queries = 8;
constexpr int64_t scan_block = 256;

/// Scanning for this many queries costs about as much as building a grid, and as building trees.
constexpr int64_t scans_for_grid = 96;
constexpr int64_t scans_for_trees = 1024;

/// The first grid for nearest neighbours is a little wider than this share of some sampled queries need.
constexpr int64_t radius_samples = 32;
constexpr float sampled_share = 0.7F;
constexpr float radius_margin = 1.15F;

/// How many grids, each twice as wide or half as wide, are tried before the trees.
constexpr int max_wider_grids = 6;
constexpr int max_narrower_grids = 16;

/// The most candidates that a nearest-neighbour query tests. Few queries may together cost as much as a grid.
constexpr int64_t nearest_candidates(int64_t count, int64_t queries, int64_t supports) {
  return 1024 + 64 * count + 32 * supports / queries;
}

/// Where trees exist, they answer fewer queries than one for this many supports sooner than a new grid does.
constexpr int64_t supports_for_tree_query = 16;
constexpr int64_t tree_leaf_points = 16;

/// The bits of each axis in a Z-order, and the points whose spread decides its cube.
constexpr int z_order_bits = 11;
constexpr int64_t z_order_samples = 256;

/// The points in a leaf of the tree for farthest-point sampling, and the children of a branch. Both are whole
/// vectors, and the children fit a word of bits.
constexpr int sampling_leaf = 64;
constexpr int sampling_fan = 32;

/// Rows up to this long are sorted by counting, which has no branches.
constexpr int64_t longest_ranked_row = 512;

}  // namespace kpconv::cpu::tuning
