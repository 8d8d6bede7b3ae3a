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
      inputs == 4 * UNIT_QUADS(columns) * units && rows_fit_float4(features, features_stride)};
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

// Fills the left tile with one step of the rows of a matrix.
FUNCTION void copy_step(int columns, GLOBAL const float* features, int64 features_stride, int inputs,
                        int units, int step, int64 first_row, int rows, LOCAL float4* left) {
  const int unit = step * step_units + thread_index() % step_units;
  const Channels channels = channels_of(columns, features, features_stride, inputs, units, unit);
  UNROLL for (int i = 0; i < TILE_ROWS(columns) / fill_rows; ++i) {
    const int tile_row = i * fill_rows + thread_index() / step_units;
    float4 values[most_unit_quads];
    UNROLL for (int quad = 0; quad < UNIT_QUADS(columns); ++quad) values[quad] = splat(0.0f);
    if (first_row + tile_row < rows && unit < units) {
      load_unit(columns, features + (first_row + tile_row) * features_stride, channels, values);
    }
    store_unit(columns, values, tile_row, left);
  }
}
