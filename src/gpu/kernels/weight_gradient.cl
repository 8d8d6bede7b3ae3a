// The gradient of a layer's weights is a GEMM whose K runs over the queries. The right tiles are the
// result's gradient, packed as weights are, and the left tile is the transpose of what the layer's own would
// be. Without kernel points it is that of a linear layer.
//
// A tile's rows are one K tile of the layer's K, in the order of `gradient_row`. Each split of the queries
// has its own rows of `out`, which `reduce_weight_split_k` adds.

KERNEL_SHARING(block_size, ROOMY_TILE_BLOCKS(TILE_COLUMNS))
void LAYER_NAME(weight_gradient_, TILE_COLUMNS)(EDGE_PARAMETERS, KERNEL_POINT_PARAMETERS, int query_count,
                                                GEMM_PARAMETERS, OUTPUT_PARAMETERS) {
  LOCAL_ARRAY float4 left[TILE_ROWS(TILE_COLUMNS) * LEFT_STRIDE(TILE_COLUMNS)];
  LOCAL_ARRAY float4 pass_points[pass_kernel_points];
  LOCAL_ARRAY uint masks[TILE_K(TILE_COLUMNS) * masks_stride];
  LOCAL_ARRAY uint reached[1];
  row_starts = 0;
  float4 sums[SUMS_PER_THREAD(TILE_COLUMNS)];
  GEMM(clear_sums)(TILE_COLUMNS, sums);
  const Tile tile = tile_of_block(TILE_COLUMNS, k_tiles, split_k_tiles, outputs);
  const int units = units_of(GRADIENT_COLUMNS, inputs);
  const int layer_k_tile = (int)(tile.first_row / TILE_ROWS(TILE_COLUMNS));
  const int unit = layer_k_tile * k_tile_units + thread_index() % k_tile_units;
  const int point = unit / units;
  const Channels channels =
      channels_of(GRADIENT_COLUMNS, features, features_stride, inputs, units, unit - point * units);
  Pass pass = pass_of(0, layer_k_tile, layer_k_tile + 1, units, kernel_size);

  for (int k_tile = tile.first_k_tile; k_tile < tile.end_k_tile; ++k_tile) {
    pass.first_row = (int64)k_tile * TILE_K(TILE_COLUMNS);
    const int k_tile_rows = min(query_count - (int)pass.first_row, TILE_K(TILE_COLUMNS));
    build_masks(EDGE_ARGUMENTS, KERNEL_POINT_ARGUMENTS, pass, kernel_points ? TILE_K(TILE_COLUMNS) : 0,
                k_tile_rows, pass_points, masks, reached);
    const bool needed = !kernel_points || reached[0] != 0;
    if (needed) {
      NO_UNROLL for (int query = thread_index() / k_tile_units; query < TILE_K(TILE_COLUMNS);
                     query += fill_rows) {
        float4 values[max_unit_float4s];
        UNROLL for (int vec = 0; vec < UNIT_FLOAT4S(GRADIENT_COLUMNS); ++vec) values[vec] = splat(0.0f);
        if (kernel_points) {
          aggregate(GRADIENT_COLUMNS, EDGE_ARGUMENTS, KERNEL_POINT_ARGUMENTS, features, features_stride,
                    channels, pass, pass_points, masks, query, point - pass.first_point, values);
        } else if (query < k_tile_rows && point == 0) {
          load_unit(GRADIENT_COLUMNS, features + (pass.first_row + query) * features_stride, channels,
                    values);
        }
        store_transposed_unit(TILE_COLUMNS, values, query, left);
      }
    }
    block_barrier();
    if (needed) {
      GEMM(multiply_tiles)(TILE_COLUMNS, left, right_tile(TILE_COLUMNS, tile, packed, k_tiles, k_tile), sums);
    }
    block_barrier();
  }
  LAYER_NAME(store_tile_, TILE_COLUMNS)(tile, sums, left, OUTPUT_ARGUMENTS);
}
