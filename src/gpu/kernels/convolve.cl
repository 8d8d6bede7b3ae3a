// The fused convolution, named CONVOLVE. If GENERAL, it can also be deformable, and run over a reversed
// table, which gives the features' gradient. Otherwise it compiles to no trace of either. This uses up both
// macros.

// The GEMM's K runs over kernel points and, within each, over units. So a K tile covers several
// kernel points of a narrow layer, or part of one of a wide layer.
KERNEL_SHARING(block_size, GENERAL ? ROOMY_TILE_BLOCKS(TILE_COLUMNS) : LAYER_BLOCKS(TILE_COLUMNS))
void CONVOLVE(EDGE_PARAMETERS, KERNEL_POINT_PARAMETERS, GEMM_PARAMETERS, OUTPUT_PARAMETERS) {
  LOCAL_ARRAY float4 left[TILE_ROWS(TILE_COLUMNS) * LEFT_STRIDE(TILE_COLUMNS)];
  LOCAL_ARRAY float4 pass_points[pass_kernel_points];
  LOCAL_ARRAY uint masks[TILE_ROWS(TILE_COLUMNS) * masks_stride];
  LOCAL_ARRAY uint reached[1];
  if (!GENERAL) {
    row_starts = 0;
    offsets = 0;
  }
  float4 sums[SUMS_PER_THREAD(TILE_COLUMNS)];
  GEMM(clear_sums)(TILE_COLUMNS, sums);
  const Tile tile = tile_of_block(TILE_COLUMNS, k_tiles, split_k_tiles, outputs);
  const int units = units_of(TILE_COLUMNS, inputs);
  const int tile_rows = min(rows - (int)tile.first_row, TILE_ROWS(TILE_COLUMNS));

  for (int first_k_tile = tile.first_k_tile; first_k_tile < tile.end_k_tile;) {
    const Pass pass = pass_from(first_k_tile, tile, units, kernel_size);
    build_masks(EDGE_ARGUMENTS, KERNEL_POINT_ARGUMENTS, pass, TILE_ROWS(TILE_COLUMNS), tile_rows, pass_points,
                masks, reached);

    for (int k_tile = first_k_tile; k_tile < pass.end_k_tile; ++k_tile) {
      // A K tile is skipped if no query of the tile has a neighbour at its kernel points.
      const int first_unit = k_tile * k_tile_units - pass.first_point * units;
      const uint up_to_last = (2u << (first_unit + k_tile_units - 1) / units) - 1;
      const bool needed = (reached[0] & up_to_last) >> first_unit / units != 0;
      if (needed) {
        const int unit = first_unit + thread_index() % k_tile_units;
        const int point = unit / units;
        const Channels channels =
            channels_of(TILE_COLUMNS, features, features_stride, inputs, units, unit - point * units);
        NO_UNROLL for (int tile_row = thread_index() / k_tile_units; tile_row < TILE_ROWS(TILE_COLUMNS);
                       tile_row += fill_rows) {
          float4 values[UNIT_FLOAT4S(TILE_COLUMNS)];
          aggregate(TILE_COLUMNS, EDGE_ARGUMENTS, KERNEL_POINT_ARGUMENTS, features, features_stride, channels,
                    pass, pass_points, masks, tile_row, point, values);
          store_unit(TILE_COLUMNS, values, tile_row, left);
        }
      }
      block_barrier();
      if (needed) {
        GEMM(multiply_tiles)
        (TILE_COLUMNS, left, right_tile(TILE_COLUMNS, tile, packed, k_tiles, k_tile), sums);
      }
      block_barrier();
    }
    first_k_tile = pass.end_k_tile;
  }
  LAYER_NAME(store_tile_, TILE_COLUMNS)(tile, sums, left, OUTPUT_ARGUMENTS);
}

#undef CONVOLVE
#undef GENERAL
