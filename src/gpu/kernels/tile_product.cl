// The product that convolutions and linear layers share. A group owns `tile_rows` rows by `columns` columns
// of the output, and each thread keeps its share in `sums`. Only `multiply_tiles` and `store_tile` know which
// share that is. `columns` is a constant wherever these are called.

enum {
  tile_quads = tile_depth / 4,
  // While the left tile is filled, a thread has one column of quads, and rows this far apart.
  fill_row_step = group_size / tile_quads,
};

#define SUMS_PER_THREAD(columns) (tile_rows * (columns) / 4 / group_size)

// Lays `[kernel_size * inputs, outputs]` out as right tiles, in the order they are read: for each tile of
// columns, `depth` rows. Each kernel point has `padded_inputs` of them, and all padding is zero.
KERNEL(group_size)
void pack_weights(GLOBAL const float* weights, int64 weights_stride, int64 kernel_size, int64 inputs,
                  int64 outputs, int64 padded_inputs, int64 depth, int columns, int64 count,
                  GLOBAL float* packed) {
  const int64 index = item_index();
  if (index >= count) return;
  const int64 output = index / columns / depth * columns + index % columns;
  const int64 kernel_point = index / columns % depth / padded_inputs;
  const int64 input = index / columns % depth % padded_inputs;
  const bool real = kernel_point < kernel_size && input < inputs && output < outputs;
  packed[index] = real ? weights[(kernel_point * inputs + input) * weights_stride + output] : 0.0f;
}

// Groups that share their rows are adjacent, so that they find each other's features in the cache.
typedef struct {
  int64 first_row;
  int first_column;
} Tile;

FUNCTION Tile tile_of_group(int columns, int outputs) {
  const int column_tiles = (outputs + columns - 1) / columns;
  const Tile tile = {group_index() / column_tiles * tile_rows, (int)(group_index() % column_tiles) * columns};
  return tile;
}

FUNCTION void load_right_tile(int columns, Tile tile, GLOBAL const float4* packed, int depth, int first_depth,
                              LOCAL float4* right) {
  GLOBAL const float4* from = packed + ((int64)tile.first_column * depth + (int64)first_depth * columns) / 4;
  UNROLL for (int i = 0; i < tile_quads * columns / group_size; ++i) {
    right[i * group_size + thread_index()] = from[i * group_size + thread_index()];
  }
}

FUNCTION void multiply_tiles(int columns, LOCAL const float4* left, LOCAL const float4* right, float4* sums) {
  const int quads = columns / 4;
  left += thread_index() / quads * (tile_stride / 4);
  right += thread_index() % quads;
  for (int quad = 0; quad < tile_quads; ++quad) {
    const float4 first = right[(4 * quad) * quads];
    const float4 second = right[(4 * quad + 1) * quads];
    const float4 third = right[(4 * quad + 2) * quads];
    const float4 fourth = right[(4 * quad + 3) * quads];
    UNROLL for (int i = 0; i < SUMS_PER_THREAD(columns); ++i) {
      const float4 factors = left[i * (group_size / quads) * (tile_stride / 4) + quad];
      sums[i] = multiply_add(factors.x, first, sums[i]);
      sums[i] = multiply_add(factors.y, second, sums[i]);
      sums[i] = multiply_add(factors.z, third, sums[i]);
      sums[i] = multiply_add(factors.w, fourth, sums[i]);
    }
  }
}

// The epilogue and the output as kernel parameters. `divisors` has one count for each row.
#define OUTPUT_PARAMETERS                                                                                    \
  GLOBAL const int *divisors, GLOBAL const float *bias, GLOBAL const float *residual, int64 residual_stride, \
      int residual_count, GLOBAL const int *residual_rows, int64 residual_rows_stride, float negative_slope, \
      GLOBAL float *out, int64 out_stride, int rows, int outputs
#define OUTPUT_ARGUMENTS                                                                          \
  divisors, bias, residual, residual_stride, residual_count, residual_rows, residual_rows_stride, \
      negative_slope, out, out_stride, rows, outputs

FUNCTION float leaky_relu(float value, float negative_slope) {
  return value < 0.0f ? value * negative_slope : value;
}

FUNCTION void store_outputs(int64 row, int column, float4 y, OUTPUT_PARAMETERS) {
  if (row >= rows || column >= outputs) return;
  const int left = outputs - column;
  if (divisors) y = multiply_add(1.0f / (float)divisors[row], y, splat(0.0f));
  if (bias) y = multiply_add(1.0f, load_channels(bias + column, left), y);
  if (residual) {
    const int source = residual_rows ? residual_rows[row * residual_rows_stride] : (int)row;
    if (is_row(source, residual_count)) {
      y = multiply_add(1.0f, load_channels(residual + source * residual_stride + column, left), y);
    }
  }
  y = make_float4(leaky_relu(y.x, negative_slope), leaky_relu(y.y, negative_slope),
                  leaky_relu(y.z, negative_slope), leaky_relu(y.w, negative_slope));
  store_channels(out + row * out_stride + column, left, y);
}

FUNCTION void store_tile(int columns, Tile tile, const float4* sums, OUTPUT_PARAMETERS) {
  const int quads = columns / 4;
  UNROLL for (int i = 0; i < SUMS_PER_THREAD(columns); ++i) {
    store_outputs(tile.first_row + thread_index() / quads + i * (group_size / quads),
                  tile.first_column + thread_index() % quads * 4, sums[i], OUTPUT_ARGUMENTS);
  }
}
