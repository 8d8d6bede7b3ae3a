// The gradient of a layer's weights is a product whose depth runs over the queries. The right tiles are the
// result's gradient, packed as weights are, and the left tile is the transpose of what the layer's own would
// be. Without kernel points it is that of a linear layer.
//
// A tile's rows are one step of the layer's depth, in the order of `gradient_row`. Each slice of the queries
// has its own rows of `out`, which `add_weight_slices` adds.

KERNEL_SHARING(group_size, ROOMY_TILE_GROUPS(TILE_COLUMNS))
void LAYER_NAME(weight_gradient_, TILE_COLUMNS)(EDGE_PARAMETERS, KERNEL_POINT_PARAMETERS, int query_count,
                                                PRODUCT_PARAMETERS, OUTPUT_PARAMETERS) {
  LOCAL_ARRAY float4 left[TILE_ROWS(TILE_COLUMNS) * LEFT_STRIDE(TILE_COLUMNS)];
  LOCAL_ARRAY float4 pass_points[pass_kernel_points];
  LOCAL_ARRAY uint marks[STEP_DEPTH(TILE_COLUMNS) * marks_stride];
  LOCAL_ARRAY uint reached[1];
  row_starts = 0;
  float4 sums[SUMS_PER_THREAD(TILE_COLUMNS)];
  PRODUCT(clear_sums)(TILE_COLUMNS, sums);
  const Tile tile = tile_of_group(TILE_COLUMNS, steps, slice_steps, outputs);
  const int units = units_of(GRADIENT_COLUMNS, inputs);
  const int layer_step = (int)(tile.first_row / TILE_ROWS(TILE_COLUMNS));
  const int unit = layer_step * step_units + thread_index() % step_units;
  const int point = unit / units;
  const Channels channels =
      channels_of(GRADIENT_COLUMNS, features, features_stride, inputs, units, unit - point * units);
  Pass pass = pass_of(0, layer_step, layer_step + 1, units, kernel_size);

  for (int step = tile.first_step; step < tile.end_step; ++step) {
    pass.first_row = (int64)step * STEP_DEPTH(TILE_COLUMNS);
    const int step_rows = min(query_count - (int)pass.first_row, STEP_DEPTH(TILE_COLUMNS));
    mark_pass(EDGE_ARGUMENTS, KERNEL_POINT_ARGUMENTS, pass, kernel_points ? STEP_DEPTH(TILE_COLUMNS) : 0,
              step_rows, pass_points, marks, reached);
    const bool needed = !kernel_points || reached[0] != 0;
    if (needed) {
      NO_UNROLL for (int query = thread_index() / step_units; query < STEP_DEPTH(TILE_COLUMNS);
                     query += fill_rows) {
        float4 values[most_unit_quads];
        UNROLL for (int quad = 0; quad < UNIT_QUADS(GRADIENT_COLUMNS); ++quad) values[quad] = splat(0.0f);
        if (kernel_points) {
          aggregate(GRADIENT_COLUMNS, EDGE_ARGUMENTS, KERNEL_POINT_ARGUMENTS, features, features_stride,
                    channels, pass, pass_points, marks, query, point - pass.first_point, values);
        } else if (query < step_rows && point == 0) {
          load_unit(GRADIENT_COLUMNS, features + (pass.first_row + query) * features_stride, channels,
                    values);
        }
        store_transposed_unit(TILE_COLUMNS, values, query, left);
      }
    }
    group_barrier();
    if (needed) {
      PRODUCT(multiply_tiles)(TILE_COLUMNS, left, right_tile(TILE_COLUMNS, tile, packed, steps, step), sums);
    }
    group_barrier();
  }
  LAYER_NAME(store_tile_, TILE_COLUMNS)(tile, sums, left, OUTPUT_ARGUMENTS);
}
