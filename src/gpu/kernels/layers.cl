// The kernels with a tile GEMM, which differ in how they fill the left tile. This text is compiled for
// each width of tile, TILE_COLUMNS, and for each GEMM.

// The sums leave through the left tile, a band of columns at a time. So a warp writes whole rows, and the
// epilogue is a short loop.
FUNCTION void LAYER_NAME(store_tile_, TILE_COLUMNS)(Tile tile, const float4* sums, LOCAL float4* left,
                                                    OUTPUT_PARAMETERS) {
  const int vecs = BAND_COLUMNS(TILE_COLUMNS) / 4;
  out += tile.split * (int64)rows * out_stride;
  NO_UNROLL for (int band = 0; band < TILE_COLUMNS / BAND_COLUMNS(TILE_COLUMNS); ++band) {
    GEMM(stage_band)(TILE_COLUMNS, sums, band, left);
    block_barrier();
    const int vec = thread_index() % vecs;
    const int column = tile.first_column + 4 * (band * vecs + vec);
    NO_UNROLL for (int row = thread_index() / vecs; row < TILE_ROWS(TILE_COLUMNS); row += block_size / vecs) {
      store_outputs(tile.first_row + row, column, left[row * LEFT_STRIDE(TILE_COLUMNS) + vec],
                    OUTPUT_ARGUMENTS);
    }
    block_barrier();
  }
}

#ifdef WITH_BASE_KERNELS
KERNEL_SHARING(block_size, LAYER_BLOCKS(TILE_COLUMNS))
void LAYER_NAME(linear_, TILE_COLUMNS)(GEMM_PARAMETERS, OUTPUT_PARAMETERS) {
  LOCAL_ARRAY float4 left[TILE_ROWS(TILE_COLUMNS) * LEFT_STRIDE(TILE_COLUMNS)];
  float4 sums[SUMS_PER_THREAD(TILE_COLUMNS)];
  GEMM(clear_sums)(TILE_COLUMNS, sums);
  const Tile tile = tile_of_block(TILE_COLUMNS, k_tiles, split_k_tiles, outputs);
  const int units = units_of(TILE_COLUMNS, inputs);

  for (int k_tile = tile.first_k_tile; k_tile < tile.end_k_tile; ++k_tile) {
    copy_k_tile(TILE_COLUMNS, features, features_stride, inputs, units, k_tile, tile.first_row, rows, left);
    block_barrier();
    GEMM(multiply_tiles)(TILE_COLUMNS, left, right_tile(TILE_COLUMNS, tile, packed, k_tiles, k_tile), sums);
    block_barrier();
  }
  LAYER_NAME(store_tile_, TILE_COLUMNS)(tile, sums, left, OUTPUT_ARGUMENTS);
}

#define CONVOLVE LAYER_NAME(convolve_, TILE_COLUMNS)
#define GENERAL 0
#include "gpu/kernels/convolve.cl"
#endif

#ifdef WITH_VARIANT_KERNELS
#define CONVOLVE LAYER_NAME(general_convolve_, TILE_COLUMNS)
#define GENERAL 1
#include "gpu/kernels/convolve.cl"
#endif

#if defined(WITH_TRAINING_KERNELS) && TILE_COLUMNS >= 32 && TILE_COLUMNS <= 128
#include "gpu/kernels/weight_gradient.cl"
#if TILE_COLUMNS == GRADIENT_COLUMNS
#include "gpu/kernels/offset_gradient.cl"
#endif
#endif
