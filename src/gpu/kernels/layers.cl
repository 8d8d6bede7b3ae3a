// The linear layer and the fused convolution, which differ only in how they fill the left tile. This text is
// compiled for each width of tile, TILE_COLUMNS, and for each PRODUCT.

// The sums leave through the left tile, a band of columns at a time. So a warp writes whole rows, and the
// epilogue is a short loop.
FUNCTION void LAYER_NAME(store_tile_, TILE_COLUMNS)(Tile tile, const float4* sums, LOCAL float4* left,
                                                    OUTPUT_PARAMETERS) {
  const int quads = BAND_COLUMNS(TILE_COLUMNS) / 4;
  out += tile.slice * (int64)rows * out_stride;
  NO_UNROLL for (int band = 0; band < TILE_COLUMNS / BAND_COLUMNS(TILE_COLUMNS); ++band) {
    PRODUCT(stage_band)(TILE_COLUMNS, sums, band, left);
    group_barrier();
    const int quad = thread_index() % quads;
    const int column = tile.first_column + 4 * (band * quads + quad);
    NO_UNROLL for (int row = thread_index() / quads; row < TILE_ROWS(TILE_COLUMNS);
                   row += group_size / quads) {
      store_outputs(tile.first_row + row, column, left[row * LEFT_STRIDE(TILE_COLUMNS) + quad],
                    OUTPUT_ARGUMENTS);
    }
    group_barrier();
  }
}

KERNEL_SHARING(group_size, LAYER_GROUPS(TILE_COLUMNS))
void LAYER_NAME(linear_, TILE_COLUMNS)(PRODUCT_PARAMETERS, OUTPUT_PARAMETERS) {
  LOCAL_ARRAY float4 left[TILE_ROWS(TILE_COLUMNS) * LEFT_STRIDE(TILE_COLUMNS)];
  float4 sums[SUMS_PER_THREAD(TILE_COLUMNS)];
  PRODUCT(clear_sums)(TILE_COLUMNS, sums);
  const Tile tile = tile_of_group(TILE_COLUMNS, steps, slice_steps, outputs);
  const int units = units_of(TILE_COLUMNS, inputs);

  for (int step = tile.first_step; step < tile.end_step; ++step) {
    const int unit = step * step_units + thread_index() % step_units;
    const Channels channels = channels_of(TILE_COLUMNS, features, features_stride, inputs, units, unit);
    UNROLL for (int i = 0; i < TILE_ROWS(TILE_COLUMNS) / fill_rows; ++i) {
      const int tile_row = i * fill_rows + thread_index() / step_units;
      float4 values[UNIT_QUADS(TILE_COLUMNS)];
      UNROLL for (int quad = 0; quad < UNIT_QUADS(TILE_COLUMNS); ++quad) values[quad] = splat(0.0f);
      if (tile.first_row + tile_row < rows && unit < units) {
        load_unit(TILE_COLUMNS, features + (tile.first_row + tile_row) * features_stride, channels, values);
      }
      store_unit(TILE_COLUMNS, values, tile_row, left);
    }
    group_barrier();
    PRODUCT(multiply_tiles)(TILE_COLUMNS, left, right_tile(TILE_COLUMNS, tile, packed, steps, step), sums);
    group_barrier();
  }
  LAYER_NAME(store_tile_, TILE_COLUMNS)(tile, sums, left, OUTPUT_ARGUMENTS);
}

// The depth of the product runs over kernel points and, within each, over units. So a step covers several
// kernel points of a narrow layer, or part of one of a wide layer.
KERNEL_SHARING(group_size, LAYER_GROUPS(TILE_COLUMNS))
void LAYER_NAME(convolve_, TILE_COLUMNS)(EDGE_PARAMETERS, KERNEL_POINT_PARAMETERS, PRODUCT_PARAMETERS,
                                         OUTPUT_PARAMETERS) {
  LOCAL_ARRAY float4 left[TILE_ROWS(TILE_COLUMNS) * LEFT_STRIDE(TILE_COLUMNS)];
  LOCAL_ARRAY float4 pass_points[pass_kernel_points];
  LOCAL_ARRAY uint marks[TILE_ROWS(TILE_COLUMNS) * marks_stride];
  LOCAL_ARRAY uint reached[1];
  float4 sums[SUMS_PER_THREAD(TILE_COLUMNS)];
  PRODUCT(clear_sums)(TILE_COLUMNS, sums);
  const Tile tile = tile_of_group(TILE_COLUMNS, steps, slice_steps, outputs);
  const int units = units_of(TILE_COLUMNS, inputs);
  const int tile_rows = min(rows - (int)tile.first_row, TILE_ROWS(TILE_COLUMNS));

  for (int first_step = tile.first_step; first_step < tile.end_step;) {
    const Pass pass = pass_from(first_step, tile, units, kernel_size, width);
    for (int index = thread_index(); index < TILE_ROWS(TILE_COLUMNS) * marks_stride; index += group_size) {
      marks[index] = 0;
    }
    if (thread_index() < pass.points) {
      pass_points[thread_index()] =
          load_point(kernel_points, kernel_points_stride, pass.first_point + thread_index());
    }
    if (thread_index() == 0) reached[0] = 0;
    group_barrier();
    atomic_set_bits(reached,
                    mark_edges(EDGE_ARGUMENTS, KERNEL_POINT_ARGUMENTS, pass, pass_points, tile_rows, marks));
    group_barrier();

    for (int step = first_step; step < pass.end_step; ++step) {
      // A step is skipped if no query of the tile has a neighbour at its kernel points.
      const int first_unit = step * step_units - pass.first_point * units;
      const uint up_to_last = (2u << (first_unit + step_units - 1) / units) - 1;
      const bool needed = (reached[0] & up_to_last) >> first_unit / units != 0;
      if (needed) {
        const int unit = first_unit + thread_index() % step_units;
        const int point = unit / units;
        const Channels channels =
            channels_of(TILE_COLUMNS, features, features_stride, inputs, units, unit - point * units);
        NO_UNROLL for (int tile_row = thread_index() / step_units; tile_row < TILE_ROWS(TILE_COLUMNS);
                       tile_row += fill_rows) {
          float4 values[UNIT_QUADS(TILE_COLUMNS)];
          aggregate(TILE_COLUMNS, EDGE_ARGUMENTS, KERNEL_POINT_ARGUMENTS, features, features_stride, channels,
                    pass, pass_points, marks, tile_row, point, values);
          store_unit(TILE_COLUMNS, values, tile_row, left);
        }
      }
      group_barrier();
      if (needed) {
        PRODUCT(multiply_tiles)
        (TILE_COLUMNS, left, right_tile(TILE_COLUMNS, tile, packed, steps, step), sums);
      }
      group_barrier();
    }
    first_step = pass.end_step;
  }
  LAYER_NAME(store_tile_, TILE_COLUMNS)(tile, sums, left, OUTPUT_ARGUMENTS);
}
