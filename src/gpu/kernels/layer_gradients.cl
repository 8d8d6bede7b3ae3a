// What weight_gradient.cl and offset_gradient.cl share among their widths and products, and the kernels
// around them. Their units are those of a tile of GRADIENT_COLUMNS.

// The row of a weight gradient's tile that has a channel of a unit. In this order, the transposed stores of
// 32 threads fall on different banks.
FUNCTION int gradient_row(int unit, int quad, int channel) {
  return (4 * quad + channel) * step_units + unit;
}

FUNCTION void store_transposed_unit(int columns, const float4* values, int depth, LOCAL float4* left) {
  LOCAL float* column = (LOCAL float*)left + depth;
  const int unit = thread_index() % step_units;
  const int stride = 4 * LEFT_STRIDE(columns);
  UNROLL for (int quad = 0; quad < UNIT_QUADS(GRADIENT_COLUMNS); ++quad) {
    column[gradient_row(unit, quad, 0) * stride] = values[quad].x;
    column[gradient_row(unit, quad, 1) * stride] = values[quad].y;
    column[gradient_row(unit, quad, 2) * stride] = values[quad].z;
    column[gradient_row(unit, quad, 3) * stride] = values[quad].w;
  }
}

// Adds the slices of a weight gradient in order, with a thread for each quad of the weights.
KERNEL(group_size)
void add_weight_slices(GLOBAL const float4* slice_sums, int slices, int slice_rows, int inputs,
                       GLOBAL float* out, int64 out_stride, int rows, int outputs) {
  const Quad quad = quad_of_item(outputs);
  if (quad.row >= rows) return;
  const int units = units_of(GRADIENT_COLUMNS, inputs);
  const int input = (int)quad.row % inputs;
  const int unit = (int)quad.row / inputs * units + input / 4 % units;
  const int row = unit / step_units * TILE_ROWS(GRADIENT_COLUMNS) +
                  gradient_row(unit % step_units, input / 4 / units, input % 4);
  const int64 quads = (outputs + 3) / 4;
  float4 sum = splat(0.0f);
  for (int slice = 0; slice < slices; ++slice) {
    sum = plus(sum, slice_sums[((int64)slice * slice_rows + row) * quads + quad.channel / 4]);
  }
  put_quad(out, out_stride, 0, quad, sum);
}

// The gradient of an influence in the offset of its kernel point, and in `w` the influence itself. `step`
// leads from the moved point to the neighbour.
FUNCTION float4 influence_slope(KERNEL_POINT_PARAMETERS, float4 step) {
  const float squared = squared_length(step);
  const float weight = influence_at(squared, influence, falloff);
  float rate = influence == gaussian_influence ? 2.0f * falloff * extent * weight : 0.0f;
  if (influence == linear_influence && squared > 0.0f) rate = 1.0f / sqrt(squared);
  return make_float4(rate * step.x, rate * step.y, rate * step.z, weight);
}

// One unit's share of the gradient of the pass's only kernel point, before its modulation: in x, y and z that
// of the offset, and in w that of the modulation. `sum_gradient` has the unit's quads, `step_units` apart.
FUNCTION float4 pull_of_unit(EDGE_PARAMETERS, KERNEL_POINT_PARAMETERS, GLOBAL const float* features,
                             int64 features_stride, Channels channels, Pass pass,
                             LOCAL const float4* pass_points, LOCAL const uint* marks, int tile_row,
                             LOCAL const float4* sum_gradient) {
  const int64 row = pass.first_row + tile_row;
  const float4 query = load_point(queries, queries_stride, row);
  const float4 kernel_point = moved_point(KERNEL_POINT_ARGUMENTS, row, pass.first_point, pass_points[0]);
  MarkedSlots slots = marked_slots(marks, tile_row, 0);
  float4 pull = splat(0.0f);
  NO_UNROLL while (any_slot_left(slots)) {
    const int support = row_entries(TABLE_ARGUMENTS, row)[next_marked_slot(&slots, width)];
    if (!is_row(support, supports_count)) continue;
    const float4 edge = edge_between(EDGE_ARGUMENTS, query, support);
    if (!marked_edge_counts(KERNEL_POINT_ARGUMENTS, pass, pass_points, 0, width, row, edge)) continue;
    float4 values[most_unit_quads];
    load_unit(GRADIENT_COLUMNS, features + support * features_stride, channels, values);
    float agreement = 0.0f;
    UNROLL for (int quad = 0; quad < UNIT_QUADS(GRADIENT_COLUMNS); ++quad) {
      agreement += inner_product(values[quad], sum_gradient[quad * step_units]);
    }
    pull = multiply_add(agreement, influence_slope(KERNEL_POINT_ARGUMENTS, difference(edge, kernel_point)),
                        pull);
  }
  return pull;
}

// Takes a gradient back through count normalisation.
KERNEL(group_size)
void divide_rows(GLOBAL const float* values, int64 values_stride, int rows, int channels,
                 GLOBAL const int* divisors, GLOBAL float* out) {
  const Quad quad = quad_of_item(channels);
  if (quad.row >= rows) return;
  const float4 factor = splat(1.0f / (float)divisors[quad.row]);
  put_quad(out, channels, 0, quad, times(load_quad(values, values_stride, quad.row, quad), factor));
}

// A group for each square of `transpose_side`, which goes through local memory so that both sides are
// coalesced.
KERNEL(group_size)
void transpose_matrices(GLOBAL const float* from, int64 from_stride, int rows, int columns, GLOBAL float* to,
                        int64 to_stride) {
  LOCAL_ARRAY float square[transpose_side * (transpose_side + 1)];
  const int across = (columns + transpose_side - 1) / transpose_side;
  const int down = (rows + transpose_side - 1) / transpose_side;
  const int first_column = (int)(group_index() % across) * transpose_side;
  const int first_row = (int)(group_index() / across % down) * transpose_side;
  const int64 matrix = group_index() / across / down;
  const int lane = thread_index() % transpose_side;
  for (int line = thread_index() / transpose_side; line < transpose_side;
       line += group_size / transpose_side) {
    if (first_row + line < rows && first_column + lane < columns) {
      square[line * (transpose_side + 1) + lane] =
          from[(matrix * rows + first_row + line) * from_stride + first_column + lane];
    }
  }
  group_barrier();
  for (int line = thread_index() / transpose_side; line < transpose_side;
       line += group_size / transpose_side) {
    if (first_column + line < columns && first_row + lane < rows) {
      to[(matrix * columns + first_column + line) * to_stride + first_row + lane] =
          square[lane * (transpose_side + 1) + line];
    }
  }
}
