// What weight_gradient.cl and offset_gradient.cl share among their widths and products, and the kernels
// around them. Their units are those of a tile of GRADIENT_COLUMNS.

// The row of a weight gradient's tile that has a channel of a unit. In this order, the transposed stores of
// 32 threads fall on different banks.
FUNCTION int gradient_row(int unit, int vec, int channel) {
  return (4 * vec + channel) * k_tile_units + unit;
}

FUNCTION void store_transposed_unit(int columns, const float4* values, int gemm_k, LOCAL float4* left) {
  LOCAL float* column = (LOCAL float*)left + gemm_k;
  const int unit = thread_index() % k_tile_units;
  const int stride = 4 * LEFT_STRIDE(columns);
  UNROLL for (int vec = 0; vec < UNIT_FLOAT4S(GRADIENT_COLUMNS); ++vec) {
    column[gradient_row(unit, vec, 0) * stride] = values[vec].x;
    column[gradient_row(unit, vec, 1) * stride] = values[vec].y;
    column[gradient_row(unit, vec, 2) * stride] = values[vec].z;
    column[gradient_row(unit, vec, 3) * stride] = values[vec].w;
  }
}

// Adds the splits of a weight gradient in order, with a thread for each float4 of the weights.
KERNEL(block_size)
void reduce_weight_split_k(GLOBAL const float4* split_sums, int splits, int split_rows, int inputs,
                           GLOBAL float* out, int64 out_stride, int rows, int outputs) {
  const Float4Index vec = float4_of_item(outputs);
  if (vec.row >= rows) return;
  const int units = units_of(GRADIENT_COLUMNS, inputs);
  const int input = (int)vec.row % inputs;
  const int unit = (int)vec.row / inputs * units + input / 4 % units;
  const int row = unit / k_tile_units * TILE_ROWS(GRADIENT_COLUMNS) +
                  gradient_row(unit % k_tile_units, input / 4 / units, input % 4);
  const int64 vecs = (outputs + 3) / 4;
  float4 sum = splat(0.0f);
  for (int split = 0; split < splits; ++split) {
    sum = plus(sum, split_sums[((int64)split * split_rows + row) * vecs + vec.channel / 4]);
  }
  put_float4(out, out_stride, 0, vec, sum);
}

// The gradient of an influence in the offset of its kernel point, and in `w` the influence itself. `apart`
// leads from the moved point to the neighbour.
FUNCTION float4 influence_slope(KERNEL_POINT_PARAMETERS, float4 apart) {
  const float squared = squared_length(apart);
  const float weight = influence_at(squared, influence, falloff);
  float rate = influence == gaussian_influence ? 2.0f * falloff * extent * weight : 0.0f;
  if (influence == linear_influence && squared > 0.0f) rate = 1.0f / sqrt(squared);
  return make_float4(rate * apart.x, rate * apart.y, rate * apart.z, weight);
}

// One unit's share of the gradient of the pass's only kernel point, before its modulation: in x, y and z that
// of the offset, and in w that of the modulation. `sum_gradient` has the unit's float4s, `k_tile_units`
// apart.
FUNCTION float4 pull_of_unit(EDGE_PARAMETERS, KERNEL_POINT_PARAMETERS, GLOBAL const float* features,
                             int64 features_stride, Channels channels, Pass pass,
                             LOCAL const float4* pass_points, LOCAL const uint* masks, int tile_row,
                             LOCAL const float4* sum_gradient) {
  const int64 row = pass.first_row + tile_row;
  const float4 query = load_point(queries, queries_stride, row);
  const float4 kernel_point = moved_point(KERNEL_POINT_ARGUMENTS, row, pass.first_point, pass_points[0]);
  MaskedSlots slots = masked_slots(masks, tile_row, 0);
  float4 pull = splat(0.0f);
  NO_UNROLL while (any_slot_left(slots)) {
    const int support = row_entries(TABLE_ARGUMENTS, row)[next_masked_slot(&slots, width)];
    if (!is_row(support, supports_count)) continue;
    const float4 edge = edge_between(EDGE_ARGUMENTS, query, support);
    if (!masked_edge_counts(KERNEL_POINT_ARGUMENTS, pass, pass_points, 0, width, row, edge)) continue;
    float4 values[max_unit_float4s];
    load_unit(GRADIENT_COLUMNS, features + support * features_stride, channels, values);
    float agreement = 0.0f;
    UNROLL for (int vec = 0; vec < UNIT_FLOAT4S(GRADIENT_COLUMNS); ++vec) {
      agreement += inner_product(values[vec], sum_gradient[vec * k_tile_units]);
    }
    pull = multiply_add(agreement, influence_slope(KERNEL_POINT_ARGUMENTS, difference(edge, kernel_point)),
                        pull);
  }
  return pull;
}

// Takes a gradient back through count normalisation.
KERNEL(block_size)
void divide_rows(GLOBAL const float* values, int64 values_stride, int rows, int channels,
                 GLOBAL const int* divisors, GLOBAL float* out) {
  const Float4Index vec = float4_of_item(channels);
  if (vec.row >= rows) return;
  const float4 factor = splat(1.0f / (float)divisors[vec.row]);
  put_float4(out, channels, 0, vec, times(load_float4_at(values, values_stride, vec.row, vec), factor));
}

// A block for each square of `transpose_side`, which goes through local memory so that both sides are
// coalesced.
KERNEL(block_size)
void transpose_matrices(GLOBAL const float* from, int64 from_stride, int rows, int columns, GLOBAL float* to,
                        int64 to_stride) {
  LOCAL_ARRAY float square[transpose_side * (transpose_side + 1)];
  const int across = (columns + transpose_side - 1) / transpose_side;
  const int down = (rows + transpose_side - 1) / transpose_side;
  const int first_column = (int)(block_index() % across) * transpose_side;
  const int first_row = (int)(block_index() / across % down) * transpose_side;
  const int64 matrix = block_index() / across / down;
  const int lane = thread_index() % transpose_side;
  for (int line = thread_index() / transpose_side; line < transpose_side;
       line += block_size / transpose_side) {
    if (first_row + line < rows && first_column + lane < columns) {
      square[line * (transpose_side + 1) + lane] =
          from[(matrix * rows + first_row + line) * from_stride + first_column + lane];
    }
  }
  block_barrier();
  for (int line = thread_index() / transpose_side; line < transpose_side;
       line += block_size / transpose_side) {
    if (first_column + line < columns && first_row + lane < rows) {
      to[(matrix * columns + first_column + line) * to_stride + first_row + lane] =
          square[lane * (transpose_side + 1) + line];
    }
  }
}
