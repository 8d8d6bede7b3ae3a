// Operators that pick, pool or copy rows.

// A thread for each byte.
KERNEL(group_size)
void copy_rows(GLOBAL const char* from, int64 from_stride, int64 rows, int64 bytes, GLOBAL char* to,
               int64 to_stride) {
  const int64 row = item_index() / bytes;
  const int64 byte = item_index() % bytes;
  if (row < rows) to[row * to_stride + byte] = from[row * from_stride + byte];
}

// A thread for each entry.
KERNEL(group_size)
void find_bad_row(GLOBAL const int* table, int64 table_stride, int rows, int64 width, int support_count,
                  GLOBAL int* first_bad_row) {
  const int64 row = item_index() / width;
  if (row >= rows) return;
  const int entry = table[row * table_stride + item_index() % width];
  if (entry < -1 || entry > support_count) atomic_minimum(first_bad_row, (int)row);
}

// A thread for every four channels of a row.
KERNEL(group_size)
void gather_rows(GLOBAL const float* features, int64 features_stride, int feature_rows, int channels,
                 GLOBAL const int* picks, int64 picks_stride, int rows, int64 first_column, GLOBAL float* out,
                 int64 out_stride) {
  const Quad quad = quad_of_item(channels);
  if (quad.row >= rows) return;
  const int source = picks ? picks[quad.row * picks_stride] : (int)quad.row;
  float4 values = splat(0.0f);
  if (is_row(source, feature_rows)) values = load_quad(features, features_stride, source, quad);
  put_quad(out + first_column, out_stride, 0, quad, values);
}

// A thread for every four channels of a row.
KERNEL(group_size)
void max_pool(GLOBAL const float* features, int64 features_stride, int feature_rows, int channels,
              GLOBAL const int* table, int64 table_stride, int rows, int64 width, int padding_is_zero,
              GLOBAL float* out, int64 out_stride) {
  const Quad quad = quad_of_item(channels);
  if (quad.row >= rows) return;
  float4 most = splat(-INFINITY);
  int64 found = 0;
  for (int64 slot = 0; slot < width; ++slot) {
    const int source = table[quad.row * table_stride + slot];
    if (!is_row(source, feature_rows)) continue;
    most = larger(most, load_quad(features, features_stride, source, quad));
    ++found;
  }
  if (found == 0 || (padding_is_zero && found < width)) most = larger(most, splat(0.0f));
  put_quad(out, out_stride, 0, quad, most);
}

// A group for every `average_columns` channels of a cloud.
KERNEL(group_size)
void global_average(BATCH_PARAMETERS(features), int64 channels, GLOBAL float* out, int64 out_stride) {
  LOCAL_ARRAY float sums[group_size];
  const int64 slabs = (channels + average_columns - 1) / average_columns;
  const int cloud = (int)(group_index() / slabs);
  const int64 channel = group_index() % slabs * average_columns + thread_index() % average_columns;
  const int begin = cloud_start(features_starts, features_clouds, features_count, cloud);
  const int end = cloud_start(features_starts, features_clouds, features_count, cloud + 1);

  // A compensated sum, since a cloud may have millions of points.
  float sum = 0.0f;
  float excess = 0.0f;
  if (channel < channels) {
    for (int64 row = (int64)begin + thread_index() / average_columns; row < end;
         row += group_size / average_columns) {
      const float term = features[row * features_stride + channel] - excess;
      const float next = sum + term;
      excess = is_finite(next) ? (next - sum) - term : 0.0f;
      sum = next;
    }
  }
  sums[thread_index()] = sum;
  group_barrier();

  if (thread_index() < average_columns && channel < channels) {
    float total = 0.0f;
    for (int thread = thread_index(); thread < group_size; thread += average_columns) total += sums[thread];
    out[cloud * out_stride + channel] = divide_by_count(total, max(end - begin, 1));
  }
}

// A thread for each row.
KERNEL(group_size)
void argmax(GLOBAL const float* values, int64 values_stride, int rows, int columns, GLOBAL int* out,
            int64 out_stride) {
  const int64 row = item_index();
  if (row >= rows) return;
  int best = -1;
  float most = -INFINITY;
  bool finite = true;
  for (int column = 0; column < columns; ++column) {
    const float value = values[row * values_stride + column];
    if (!is_finite(value)) finite = false;
    if (value > most) {
      most = value;
      best = column;
    }
  }
  out[row * out_stride] = finite ? best : -1;
}
