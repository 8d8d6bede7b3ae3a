// Sums over all rows, in an order that depends on the sizes alone. A first kernel sums parts of rows, and a
// second adds those partial sums.

// The sum over the threads that are a multiple of `across` apart, which is a power of two. All threads call
// it.
FUNCTION float4 block_sum(float4 value, int across, LOCAL float4* terms) {
  terms[thread_index()] = value;
  block_barrier();
  for (int distance = block_size / 2; distance >= across; distance /= 2) {
    if (thread_index() < distance) {
      terms[thread_index()] = plus(terms[thread_index()], terms[thread_index() + distance]);
    }
    block_barrier();
  }
  const float4 sum = terms[thread_index() % across];
  block_barrier();
  return sum;
}

// `RowPartition` as kernel parameters. A block takes `across` columns of one of the `parts`.
#define PARTITION_PARAMETERS int rows, int across, int column_tiles, int part_rows, int parts
#define PARTITION_ARGUMENTS rows, across, column_tiles, part_rows, parts

// What one thread sums.
typedef struct {
  int64 first_row, end_row, row_step;
  int column, part;
} ThreadRows;

FUNCTION ThreadRows rows_of_thread(PARTITION_PARAMETERS) {
  const int part = (int)(block_index() / column_tiles);
  const int64 end_row = (int64)(part + 1) * part_rows;
  const ThreadRows own = {end_row - part_rows + thread_index() / across, end_row < rows ? end_row : rows,
                          block_size / across,
                          (int)(block_index() % column_tiles) * across + thread_index() % across, part};
  return own;
}

// Ends a kernel whose columns are float4s and whose threads made two sums. `pairs` is `[channels, parts, 2]`,
// with room for whole float4s, so that a group of channels is one run of it.
FUNCTION void store_pairs(PARTITION_PARAMETERS, ThreadRows own, int channels, float4 first, float4 second,
                          LOCAL float4* terms, GLOBAL float* pairs) {
  first = block_sum(first, across, terms);
  second = block_sum(second, across, terms);
  if (thread_index() < across && 4 * own.column < channels) {
    const int64 stride = 2 * parts;
    GLOBAL float* to = pairs + 4 * own.column * stride + 2 * own.part;
    store_channels(to, 2, make_float4(first.x, second.x, 0.0f, 0.0f));
    store_channels(to + stride, 2, make_float4(first.y, second.y, 0.0f, 0.0f));
    store_channels(to + 2 * stride, 2, make_float4(first.z, second.z, 0.0f, 0.0f));
    store_channels(to + 3 * stride, 2, make_float4(first.w, second.w, 0.0f, 0.0f));
  }
}

// The two sums of `count` channels, in x and y.
FUNCTION float4 add_pairs(GLOBAL const float* pairs, int parts, int channel, int count, LOCAL float4* terms) {
  float4 sum = splat(0.0f);
  for (int64 pair = (int64)channel * parts + thread_index(); pair < (int64)(channel + count) * parts;
       pair += block_size) {
    sum = plus(sum, load_channels(pairs + 2 * pair, 2));
  }
  return block_sum(sum, 1, terms);
}
