// How a layer's product is cut up. A group owns a tile of the output, and at each step multiplies a left
// tile, in local memory, by a right tile of packed weights, which it reads through the cache. `columns`, the
// width of the tile, is a constant wherever these functions are called.
//
// The inputs of a kernel point are dealt out to `units` units, a quad at a time, so that threads with
// adjacent units read adjacent channels. Within a step, quad q of unit u lies at quad `q * step_units + u` of
// the depth.

// The rows of the left tile that a group fills at a time.
enum { fill_rows = group_size / step_units };

// In quads. Odd, so that rows start on different banks of local memory.
#define LEFT_STRIDE(columns) (STEP_DEPTH(columns) / 4 + 1)
// The columns of the output that fit the left tile.
#define BAND_COLUMNS(columns) ((columns) < STEP_DEPTH(columns) ? (columns) : STEP_DEPTH(columns))
#define SUMS_PER_THREAD(columns) (TILE_ROWS(columns) * (columns) / 4 / group_size)

// A slice has `slice_steps` of the `steps`. If there are several, `out` has rows for each.
#define PRODUCT_PARAMETERS                                                                                 \
  GLOBAL const float *features, int64 features_stride, int inputs, GLOBAL const float4 *packed, int steps, \
      int slice_steps

FUNCTION int units_of(int columns, int inputs) {
  return (inputs + 4 * UNIT_QUADS(columns) - 1) / (4 * UNIT_QUADS(columns));
}

// Lays `[kernel_size * inputs, outputs]` out as right tiles, in the order they are read: for each tile of
// columns, `steps` of them. All padding is zero.
KERNEL(group_size)
void pack_weights(GLOBAL const float* weights, int64 weights_stride, int kernel_size, int inputs, int outputs,
                  int steps, int columns, int64 count, GLOBAL float* packed) {
  const int64 index = item_index();
  if (index >= count) return;
  const int layer_depth = steps * STEP_DEPTH(columns);
  const int output = (int)(index / columns / layer_depth * columns + index % columns);
  const int depth = (int)(index / columns % layer_depth);
  const int quad = depth % STEP_DEPTH(columns) / 4;
  const int unit = depth / STEP_DEPTH(columns) * step_units + quad % step_units;
  const int units = units_of(columns, inputs);
  const int64 kernel_point = unit / units;
  const int input = 4 * (quad / step_units * units + unit % units) + depth % 4;
  const bool real = kernel_point < kernel_size && input < inputs && output < outputs;
  packed[index] = real ? weights[(kernel_point * inputs + input) * weights_stride + output] : 0.0f;
}

typedef struct {
  int64 first_row;
  int first_column, slice, first_step, end_step;
} Tile;

// Groups that share their rows are adjacent, so that they find each other's features in the cache.
FUNCTION Tile tile_of_group(int columns, int steps, int slice_steps, int outputs) {
  const int column_tiles = (outputs + columns - 1) / columns;
  const int slices = max((steps + slice_steps - 1) / slice_steps, 1);
  const int64 band = group_index() / column_tiles;
  const int slice = (int)(band % slices);
  const Tile tile = {band / slices * TILE_ROWS(columns), (int)(group_index() % column_tiles) * columns, slice,
                     slice * slice_steps, min((slice + 1) * slice_steps, steps)};
  return tile;
}

FUNCTION GLOBAL const float4* right_tile(int columns, Tile tile, GLOBAL const float4* packed, int steps,
                                         int step) {
  return packed + ((int64)tile.first_column * steps + (int64)step * columns) * (STEP_DEPTH(columns) / 4);
}

// Where a unit lies in a row of features.
typedef struct {
  int first, spacing, inputs;
  int whole;  // Whether all its channels exist, and are aligned for vector loads.
} Channels;

FUNCTION Channels channels_of(int columns, GLOBAL const float* features, int64 features_stride, int inputs,
                              int units, int unit) {
  const Channels channels = {
      4 * unit, 4 * units, inputs,
      inputs % (4 * UNIT_QUADS(columns)) == 0 && rows_fit_float4(features, features_stride)};
  return channels;
}

FUNCTION void load_unit(int columns, GLOBAL const float* row, Channels channels, float4* values) {
  if (channels.whole) {
    UNROLL for (int quad = 0; quad < UNIT_QUADS(columns); ++quad) {
      values[quad] = load_fitting_float4(row + channels.first + quad * channels.spacing);
    }
    return;
  }
  UNROLL for (int quad = 0; quad < UNIT_QUADS(columns); ++quad) {
    const int input = channels.first + quad * channels.spacing;
    const int left = channels.inputs - input;
    values[quad] = make_float4(left > 0 ? row[input] : 0.0f, left > 1 ? row[input + 1] : 0.0f,
                               left > 2 ? row[input + 2] : 0.0f, left > 3 ? row[input + 3] : 0.0f);
  }
}

FUNCTION void store_unit(int columns, const float4* values, int tile_row, LOCAL float4* left) {
  UNROLL for (int quad = 0; quad < UNIT_QUADS(columns); ++quad) {
    left[tile_row * LEFT_STRIDE(columns) + quad * step_units + thread_index() % step_units] = values[quad];
  }
}
