// The linear layer and the fused convolution, compiled once for each TILE_COLUMNS. They differ only in how
// they fill the left tile.

#define PASTE(name, columns) name##columns
#define WITH_COLUMNS(name, columns) PASTE(name, columns)

KERNEL(group_size)
void WITH_COLUMNS(linear_, TILE_COLUMNS)(GLOBAL const float* features, int64 features_stride, int inputs,
                                         GLOBAL const float4* packed, int depth, OUTPUT_PARAMETERS) {
  LOCAL_ARRAY float4 left[tile_rows * tile_stride / 4];
  LOCAL_ARRAY float4 right[tile_quads * TILE_COLUMNS];
  float4 sums[SUMS_PER_THREAD(TILE_COLUMNS)];
  UNROLL for (int i = 0; i < SUMS_PER_THREAD(TILE_COLUMNS); ++i) sums[i] = splat(0.0f);
  const Tile tile = tile_of_group(TILE_COLUMNS, outputs);
  const int quad = thread_index() % tile_quads;

  for (int first_depth = 0; first_depth < depth; first_depth += tile_depth) {
    const int input = first_depth + 4 * quad;
    for (int tile_row = thread_index() / tile_quads; tile_row < tile_rows; tile_row += fill_row_step) {
      const int64 row = tile.first_row + tile_row;
      float4 values = splat(0.0f);
      if (row < rows && input < inputs) {
        values = load_channels(features + row * features_stride + input, inputs - input);
      }
      left[tile_row * (tile_stride / 4) + quad] = values;
    }
    load_right_tile(TILE_COLUMNS, tile, packed, depth, first_depth, right);
    group_barrier();
    multiply_tiles(TILE_COLUMNS, left, right, sums);
    group_barrier();
  }
  store_tile(TILE_COLUMNS, tile, sums, OUTPUT_ARGUMENTS);
}

// The depth of the product runs over kernel points and, within each, over `padded_inputs` channels, a
// multiple of four. So a step covers several kernel points of a narrow layer, or part of one of a wide layer.
KERNEL(group_size)
void WITH_COLUMNS(convolve_, TILE_COLUMNS)(EDGE_PARAMETERS, KERNEL_POINT_PARAMETERS, int closest_only,
                                           GLOBAL const float* features, int64 features_stride, int inputs,
                                           GLOBAL const float4* packed, int depth, OUTPUT_PARAMETERS) {
  LOCAL_ARRAY float4 left[tile_rows * tile_stride / 4];
  LOCAL_ARRAY float4 right[tile_quads * TILE_COLUMNS];
  LOCAL_ARRAY uint marks[pass_marks];
  LOCAL_ARRAY uint reached[1];
  float4 sums[SUMS_PER_THREAD(TILE_COLUMNS)];
  UNROLL for (int i = 0; i < SUMS_PER_THREAD(TILE_COLUMNS); ++i) sums[i] = splat(0.0f);
  const Tile tile = tile_of_group(TILE_COLUMNS, outputs);
  const int quad = thread_index() % tile_quads;
  const int padded_inputs = (inputs + 3) / 4 * 4;
  const int kernel_passes = (kernel_size + pass_kernel_points - 1) / pass_kernel_points;
  const int passes = (width + pass_neighbors - 1) / pass_neighbors * kernel_passes;

  for (int pass_index = 0; pass_index < passes; ++pass_index) {
    const Pass pass = {tile.first_row, min(rows - (int)tile.first_row, (int)tile_rows),
                       pass_index / kernel_passes * pass_neighbors,
                       pass_index % kernel_passes * pass_kernel_points};
    for (int index = thread_index(); index < pass_marks; index += group_size) marks[index] = 0;
    if (thread_index() == 0) reached[0] = 0;
    group_barrier();
    atomic_set_bits(reached, mark_edges(EDGE_ARGUMENTS, KERNEL_POINT_ARGUMENTS, closest_only, pass, marks));
    group_barrier();

    const int pass_depth =
        min(kernel_size - pass.first_kernel_point, (int)pass_kernel_points) * padded_inputs;
    for (int step = 0; step < pass_depth; step += tile_depth) {
      // A step is skipped if no query of the tile has a neighbour at its kernel points.
      const uint up_to_last = (2u << (step + tile_depth - 1) / padded_inputs) - 1;
      const bool needed = (reached[0] & up_to_last) >> step / padded_inputs != 0;
      if (needed) {
        const int kernel_point = (step + 4 * quad) / padded_inputs;
        const int input = (step + 4 * quad) % padded_inputs;
        for (int tile_row = thread_index() / tile_quads; tile_row < tile_rows; tile_row += fill_row_step) {
          left[tile_row * (tile_stride / 4) + quad] =
              aggregate(EDGE_ARGUMENTS, KERNEL_POINT_ARGUMENTS, features + input, features_stride,
                        inputs - input, pass, marks, tile_row, kernel_point);
        }
        load_right_tile(TILE_COLUMNS, tile, packed, depth, pass.first_kernel_point * padded_inputs + step,
                        right);
      }
      group_barrier();
      if (needed) multiply_tiles(TILE_COLUMNS, left, right, sums);
      group_barrier();
    }
  }
  store_tile(TILE_COLUMNS, tile, sums, OUTPUT_ARGUMENTS);
}
