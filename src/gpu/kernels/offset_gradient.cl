// The gradient of a deformable layer's offsets. A block takes a tile of queries and one kernel point. The
// tile GEMM of the result's gradient and that point's transposed weights is the gradient of its sums,
// which stays in local memory and meets the features of the marked neighbours there.
//
// Each kernel point has `point_k_tiles` of the packed weights.

KERNEL_SHARING(block_size, ROOMY_TILE_BLOCKS(TILE_COLUMNS))
void LAYER_NAME(offset_gradient_,
                TILE_COLUMNS)(EDGE_PARAMETERS, KERNEL_POINT_PARAMETERS, GLOBAL const float* features,
                              int64 features_stride, int inputs, GLOBAL const float* gradient,
                              int64 gradient_stride, int rows, int outputs, GLOBAL const float4* packed,
                              int point_k_tiles, GLOBAL float* out, int64 out_stride) {
  LOCAL_ARRAY float4 left[TILE_ROWS(TILE_COLUMNS) * LEFT_STRIDE(TILE_COLUMNS)];
  LOCAL_ARRAY float4 pass_points[1];
  LOCAL_ARRAY uint masks[TILE_ROWS(TILE_COLUMNS) * masks_stride];
  LOCAL_ARRAY uint reached[1];
  row_starts = 0;
  const int k = (int)(block_index() % kernel_size);
  const Pass pass = {block_index() / kernel_size * TILE_ROWS(TILE_COLUMNS), 0, k, 1};
  const int tile_rows = min(rows - (int)pass.first_row, TILE_ROWS(TILE_COLUMNS));
  build_masks(EDGE_ARGUMENTS, KERNEL_POINT_ARGUMENTS, pass, TILE_ROWS(TILE_COLUMNS), tile_rows, pass_points,
              masks, reached);

  float4 total = splat(0.0f);
  for (int first_input = 0; first_input < inputs; first_input += TILE_COLUMNS) {
    float4 sums[SUMS_PER_THREAD(TILE_COLUMNS)];
    GEMM(clear_sums)(TILE_COLUMNS, sums);
    const Tile tile = {pass.first_row, first_input, 0, k * point_k_tiles, (k + 1) * point_k_tiles};
    for (int k_tile = tile.first_k_tile; k_tile < tile.end_k_tile; ++k_tile) {
      copy_k_tile(TILE_COLUMNS, gradient, gradient_stride, outputs, point_k_tiles * k_tile_units,
                  k_tile - tile.first_k_tile, tile.first_row, rows, left);
      block_barrier();
      GEMM(multiply_tiles)
      (TILE_COLUMNS, left, right_tile(TILE_COLUMNS, tile, packed, kernel_size * point_k_tiles, k_tile), sums);
      block_barrier();
    }
    GEMM(stage_band)(TILE_COLUMNS, sums, 0, left);
    block_barrier();

    const Channels channels = {
        first_input + 4 * (thread_index() % k_tile_units), 4 * k_tile_units, inputs,
        first_input + TILE_COLUMNS <= inputs && rows_fit_float4(features, features_stride)};
    NO_UNROLL for (int tile_row = thread_index() / k_tile_units; tile_row < tile_rows;
                   tile_row += fill_rows) {
      LOCAL float4* unit = left + tile_row * LEFT_STRIDE(TILE_COLUMNS) + thread_index() % k_tile_units;
      unit[0] = pull_of_unit(EDGE_ARGUMENTS, KERNEL_POINT_ARGUMENTS, features, features_stride, channels,
                             pass, pass_points, masks, tile_row, unit);
    }
    block_barrier();
    if (thread_index() < tile_rows) {
      for (int unit = 0; unit < k_tile_units; ++unit)
        total = plus(total, left[thread_index() * LEFT_STRIDE(TILE_COLUMNS) + unit]);
    }
    block_barrier();
  }

  if (thread_index() < tile_rows) {
    const int64 row = pass.first_row + thread_index();
    const float modulation = modulation_of(KERNEL_POINT_ARGUMENTS, row, k);
    store_channels(out + row * out_stride + 3 * k, 3, times(total, splat(modulation)));
    if (modulated)
      out[row * out_stride + 3 * kernel_size + k] = total.w * modulation * (1.0f - 0.5f * modulation);
  }
}
