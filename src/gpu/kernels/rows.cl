// Operators that pick, pool or copy rows.

// A thread for each byte.
KERNEL(block_size)
void copy_rows(GLOBAL const char* from, int64 from_stride, int64 rows, int64 bytes, GLOBAL char* to,
               int64 to_stride) {
  const int64 row = item_index() / bytes;
  const int64 byte = item_index() % bytes;
  if (row < rows) to[row * to_stride + byte] = from[row * from_stride + byte];
}

// A thread for each entry.
KERNEL(block_size)
void find_bad_row(GLOBAL const int* table, int64 table_stride, int rows, int64 width, int support_count,
                  GLOBAL int* first_bad_row) {
  const int64 row = item_index() / width;
  if (row >= rows) return;
  const int entry = table[row * table_stride + item_index() % width];
  if (entry < -1 || entry > support_count) atomic_minimum(first_bad_row, (int)row);
}

// A thread for every four channels of a row.
KERNEL(block_size)
void gather_rows(GLOBAL const float* features, int64 features_stride, int feature_rows, int channels,
                 GLOBAL const int* picks, int64 picks_stride, int rows, int64 first_column, GLOBAL float* out,
                 int64 out_stride) {
  const Float4Index vec = float4_of_item(channels);
  if (vec.row >= rows) return;
  const int source = picks ? picks[vec.row * picks_stride] : (int)vec.row;
  float4 values = splat(0.0f);
  if (is_row(source, feature_rows)) values = load_float4_at(features, features_stride, source, vec);
  put_float4(out + first_column, out_stride, 0, vec, values);
}

// A thread for every four channels of a row.
KERNEL(block_size)
void max_pool(GLOBAL const float* features, int64 features_stride, int feature_rows, int channels,
              GLOBAL const int* table, int64 table_stride, int rows, int64 width, int padding_is_zero,
              GLOBAL float* out, int64 out_stride) {
  const Float4Index vec = float4_of_item(channels);
  if (vec.row >= rows) return;
  float4 maximum = splat(-INFINITY);
  int64 found = 0;
  for (int64 slot = 0; slot < width; ++slot) {
    const int source = table[vec.row * table_stride + slot];
    if (!is_row(source, feature_rows)) continue;
    maximum = larger(maximum, load_float4_at(features, features_stride, source, vec));
    ++found;
  }
  if (found == 0 || (padding_is_zero && found < width)) maximum = larger(maximum, splat(0.0f));
  put_float4(out, out_stride, 0, vec, maximum);
}

// A block for every `average_columns` channels of a cloud.
KERNEL(block_size)
void global_average(BATCH_PARAMETERS(features), int64 channels, GLOBAL float* out, int64 out_stride) {
  LOCAL_ARRAY float sums[block_size];
  const int64 column_tiles = (channels + average_columns - 1) / average_columns;
  const int cloud = (int)(block_index() / column_tiles);
  const int64 channel = block_index() % column_tiles * average_columns + thread_index() % average_columns;
  const int begin = cloud_start(features_starts, features_clouds, features_count, cloud);
  const int end = cloud_start(features_starts, features_clouds, features_count, cloud + 1);

  // A compensated sum, since a cloud may have millions of points.
  float sum = 0.0f;
  float excess = 0.0f;
  if (channel < channels) {
    for (int64 row = (int64)begin + thread_index() / average_columns; row < end;
         row += block_size / average_columns) {
      const float term = features[row * features_stride + channel] - excess;
      const float next = sum + term;
      excess = is_finite(next) ? (next - sum) - term : 0.0f;
      sum = next;
    }
  }
  sums[thread_index()] = sum;
  block_barrier();

  if (thread_index() < average_columns && channel < channels) {
    float total = 0.0f;
    for (int thread = thread_index(); thread < block_size; thread += average_columns) total += sums[thread];
    out[cloud * out_stride + channel] = divide_by_count(total, max(end - begin, 1));
  }
}

// A thread for each row.
KERNEL(block_size)
void argmax(GLOBAL const float* values, int64 values_stride, int rows, int columns, GLOBAL int* out,
            int64 out_stride) {
  const int64 row = item_index();
  if (row >= rows) return;
  int best = -1;
  float maximum = -INFINITY;
  bool finite = true;
  for (int column = 0; column < columns; ++column) {
    const float value = values[row * values_stride + column];
    if (!is_finite(value)) finite = false;
    if (value > maximum) {
      maximum = value;
      best = column;
    }
  }
  out[row * out_stride] = finite ? best : -1;
}
