// Grid subsampling: sort the points by cell, then reduce each run.

// Each block's lowest cell numbers along x, y and z, then the lowest of their negatives.
KERNEL(block_size)
void cell_bounds(GLOBAL const float* points, int64 points_stride, int count, float inverse_cell, int blocks,
                 GLOBAL int* bounds) {
  LOCAL_ARRAY int block_lowest[6];
  if (thread_index() < 6) block_lowest[thread_index()] = INT_MAX;
  block_barrier();

  int lowest[6] = {INT_MAX, INT_MAX, INT_MAX, INT_MAX, INT_MAX, INT_MAX};
  for (int64 row = item_index(); row < count; row += blocks * block_size) {
    const float4 point = load_point(points, points_stride, row);
    if (!is_finite_point(point)) continue;
    const Cell cell = cell_at(0, point, inverse_cell);
    const int numbers[6] = {cell.x, cell.y, cell.z, -cell.x, -cell.y, -cell.z};
    UNROLL for (int i = 0; i < 6; ++i) lowest[i] = min(lowest[i], numbers[i]);
  }
  UNROLL for (int i = 0; i < 6; ++i) atomic_minimum(block_lowest + i, lowest[i]);
  block_barrier();

  if (thread_index() < 6) bounds[block_index() * 6 + thread_index()] = block_lowest[thread_index()];
}

// How many bits the cell numbers along an axis need, above the lowest.
FUNCTION int axis_bits(LOCAL const int* lowest, int axis) {
  if (lowest[axis] == INT_MAX) return 0;
  return 32 - leading_zeros((uint)-lowest[3 + axis] - (uint)lowest[axis]);
}

// What a field that starts at bit `shift` of a word, or before it, adds to that word.
FUNCTION uint field_bits(int value, int shift) {
  if (shift <= -32 || shift >= 32) return 0u;
  return shift >= 0 ? (uint)value << shift : (uint)value >> -shift;
}

// The word of each point's key that starts at `sorted_bits`. A key packs cloud, x, y and z in as few bits as
// the bounds allow, and the last of `summary` learns how many. A point that is not finite goes in a cloud
// after the last. The lowest word starts the order; the others follow it.
KERNEL(block_size)
void cell_keys(BATCH_PARAMETERS(points), float inverse_cell, GLOBAL const int* bounds, int blocks,
               int sorted_bits, GLOBAL uint* keys, GLOBAL int* order, GLOBAL int* summary) {
  LOCAL_ARRAY int lowest[6];
  if (thread_index() < 6) lowest[thread_index()] = INT_MAX;
  block_barrier();
  if (thread_index() < block_size / 6 * 6) {
    int minimum = INT_MAX;
    for (int i = thread_index(); i < 6 * blocks; i += block_size / 6 * 6) minimum = min(minimum, bounds[i]);
    atomic_minimum(lowest + thread_index() % 6, minimum);
  }
  block_barrier();

  const int64 position = item_index();
  if (position >= points_count) return;
  const int y_shift = axis_bits(lowest, 2) - sorted_bits;
  const int x_shift = y_shift + axis_bits(lowest, 1);
  const int cloud_shift = x_shift + axis_bits(lowest, 0);
  if (position == 0)
    summary[points_clouds + 1] = sorted_bits + cloud_shift + 32 - leading_zeros((uint)points_clouds);
  if (sorted_bits == 0) order[position] = (int)position;
  const int row = order[position];
  const float4 point = load_point(points, points_stride, row);
  uint key = field_bits(points_clouds, cloud_shift);
  if (is_finite_point(point)) {
    const Cell cell = cell_at(segment_of(points_starts, points_clouds, row), point, inverse_cell);
    key = field_bits(cell.cloud, cloud_shift) | field_bits(cell.x - lowest[0], x_shift) |
          field_bits(cell.y - lowest[1], y_shift) | field_bits(cell.z - lowest[2], -sorted_bits);
  }
  keys[position] = key;
}

// The cell at a position of the sorted order. One last cell, in a cloud of its own, holds the points that are
// not finite and the position past the end.
FUNCTION Cell sorted_cell(BATCH_PARAMETERS(points), float inverse_cell, GLOBAL const int* order,
                          int64 position) {
  const Cell outside = {position < 0 ? -1 : points_clouds, 0, 0, 0};
  if (position < 0 || position >= points_count) return outside;
  const int row = order[position];
  const float4 point = load_point(points, points_stride, row);
  if (!is_finite_point(point)) return outside;
  return cell_at(segment_of(points_starts, points_clouds, row), point, inverse_cell);
}

// Finds where the cell changes, at each position and the one past the end. Without `starts` it flags the
// changes in `ranks`. Once the flags are summed, it records where each cell begins, and in `summary` where
// each cloud's cells do, unless the sort has not reached all of the key.
KERNEL(block_size)
void cell_borders(BATCH_PARAMETERS(points), float inverse_cell, GLOBAL const int* order, GLOBAL int* ranks,
                  GLOBAL int* starts, int sorted_bits, GLOBAL int* summary) {
  const int64 position = item_index();
  if (position > points_count) return;
  const Cell before = sorted_cell(BATCH_ARGUMENTS(points), inverse_cell, order, position - 1);
  const Cell cell = sorted_cell(BATCH_ARGUMENTS(points), inverse_cell, order, position);
  const bool border =
      cell.cloud != before.cloud || cell.x != before.x || cell.y != before.y || cell.z != before.z;
  if (!starts) {
    ranks[position] = border ? 1 : 0;
  } else if (border && (points_count == 0 || summary[points_clouds + 1] <= sorted_bits)) {
    starts[ranks[position]] = (int)position;
    for (int cloud = cell.cloud; cloud > before.cloud; --cloud) summary[cloud] = ranks[position];
  }
}

// A thread for each column of a cell, because the members must be added in order.
KERNEL(block_size)
void cell_means(GLOBAL const int* members, GLOBAL const int* starts, int cells, GLOBAL const float* values,
                int64 values_stride, int64 columns, GLOBAL float* out, int64 out_stride) {
  const int64 cell = item_index() / columns;
  const int64 column = item_index() % columns;
  if (cell >= cells) return;
  const int begin = starts[cell];
  const int end = starts[cell + 1];
  const float first = values[members[begin] * values_stride + column];
  float sum = 0.0f;
  for (int position = begin + 1; position < end; ++position) {
    sum += values[members[position] * values_stride + column] - first;
  }
  out[cell * out_stride + column] = first + divide_by_count(sum, end - begin);
}

// A thread for each point.
KERNEL(block_size)
void cell_of_points(GLOBAL const int* members, GLOBAL const int* starts, int cells, int count,
                    GLOBAL int* out, int64 out_stride) {
  const int64 position = item_index();
  if (position >= count) return;
  const int cell = segment_of(starts, cells + 1, position);
  out[members[position] * out_stride] = cell < cells ? cell : -1;
}

// Keys that sort the rows by their signed labels.
KERNEL(block_size)
void label_keys(GLOBAL const int* labels, int64 labels_stride, int count, GLOBAL uint* keys,
                GLOBAL int* order) {
  const int64 row = item_index();
  if (row >= count) return;
  keys[row] = (uint)labels[row * labels_stride] ^ 0x80000000u;
  order[row] = (int)row;
}

// Keys that sort an order by cell, with the points that have none last.
KERNEL(block_size)
void owner_keys(GLOBAL const int* owners, int cells, GLOBAL const int* order, int count, GLOBAL uint* keys) {
  const int64 position = item_index();
  if (position < count) keys[position] = min((uint)owners[order[position]], (uint)cells);
}

// A thread for each cell, whose members `order` lists by label.
KERNEL(block_size)
void cell_modes(GLOBAL const int* order, GLOBAL const int* starts, int cells, GLOBAL const int* labels,
                int64 labels_stride, GLOBAL int* out, int64 out_stride) {
  const int64 cell = item_index();
  if (cell >= cells) return;
  const int end = starts[cell + 1];
  int mode = 0;
  int longest_run = 0;
  int previous = 0;
  int run = 0;
  for (int position = starts[cell]; position < end; ++position) {
    const int label = labels[order[position] * labels_stride];
    run = label == previous ? run + 1 : 1;
    previous = label;
    if (run > longest_run) {
      longest_run = run;
      mode = label;
    }
  }
  out[cell * out_stride] = mode;
}
