// How a layer's GEMM is cut up. A block owns a tile of the output, and at each K tile multiplies a left
// tile, in local memory, by a right tile of packed weights, which it reads through the cache. `columns`, the
// width of the tile, is a constant wherever these functions are called.
//
// The inputs of a kernel point are dealt out to `units` units, a float4 at a time, so that threads with
// adjacent units read adjacent channels. Within a K tile, float4 q of unit u lies at float4 `q * k_tile_units
// + u` of K.

// The rows of the left tile that a block fills at a time.
enum { fill_rows = block_size / k_tile_units };

// In float4s. Odd, so that rows start on different banks of local memory.
#define LEFT_STRIDE(columns) (TILE_K(columns) / 4 + 1)
// The columns of the output that fit the left tile.
#define BAND_COLUMNS(columns) ((columns) < TILE_K(columns) ? (columns) : TILE_K(columns))
#define SUMS_PER_THREAD(columns) (TILE_ROWS(columns) * (columns) / 4 / block_size)

// A split has `split_k_tiles` of the `k_tiles`. If there are several, `out` has rows for each.
#define GEMM_PARAMETERS                                                                                      \
  GLOBAL const float *features, int64 features_stride, int inputs, GLOBAL const float4 *packed, int k_tiles, \
      int split_k_tiles

FUNCTION int units_of(int columns, int inputs) {
  return (inputs + 4 * UNIT_FLOAT4S(columns) - 1) / (4 * UNIT_FLOAT4S(columns));
}

typedef struct {
  int64 first_row;
  int first_column, split, first_k_tile, end_k_tile;
} Tile;

// Blocks that share their rows are adjacent, so that they find each other's features in the cache.
FUNCTION Tile tile_of_block(int columns, int k_tiles, int split_k_tiles, int outputs) {
  const int column_tiles = (outputs + columns - 1) / columns;
  const int splits = max((k_tiles + split_k_tiles - 1) / split_k_tiles, 1);
  const int64 band = block_index() / column_tiles;
  const int split = (int)(band % splits);
  const Tile tile = {band / splits * TILE_ROWS(columns), (int)(block_index() % column_tiles) * columns, split,
                     split * split_k_tiles, min((split + 1) * split_k_tiles, k_tiles)};
  return tile;
}

FUNCTION GLOBAL const float4* right_tile(int columns, Tile tile, GLOBAL const float4* packed, int k_tiles,
                                         int k_tile) {
  return packed + ((int64)tile.first_column * k_tiles + (int64)k_tile * columns) * (TILE_K(columns) / 4);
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
      inputs == 4 * UNIT_FLOAT4S(columns) * units && rows_fit_float4(features, features_stride)};
  return channels;
}

FUNCTION void load_unit(int columns, GLOBAL const float* row, Channels channels, float4* values) {
  if (channels.whole) {
    UNROLL for (int vec = 0; vec < UNIT_FLOAT4S(columns); ++vec) {
      values[vec] = load_fitting_float4(row + channels.first + vec * channels.spacing);
    }
    return;
  }
  UNROLL for (int vec = 0; vec < UNIT_FLOAT4S(columns); ++vec) {
    const int input = channels.first + vec * channels.spacing;
    const int left = channels.inputs - input;
    values[vec] = make_float4(left > 0 ? row[input] : 0.0f, left > 1 ? row[input + 1] : 0.0f,
                              left > 2 ? row[input + 2] : 0.0f, left > 3 ? row[input + 3] : 0.0f);
  }
}

FUNCTION void store_unit(int columns, const float4* values, int tile_row, LOCAL float4* left) {
  UNROLL for (int vec = 0; vec < UNIT_FLOAT4S(columns); ++vec) {
    left[tile_row * LEFT_STRIDE(columns) + vec * k_tile_units + thread_index() % k_tile_units] = values[vec];
  }
}

// Fills the left tile with one K tile of the rows of a matrix.
FUNCTION void copy_k_tile(int columns, GLOBAL const float* features, int64 features_stride, int inputs,
                          int units, int k_tile, int64 first_row, int rows, LOCAL float4* left) {
  const int unit = k_tile * k_tile_units + thread_index() % k_tile_units;
  const Channels channels = channels_of(columns, features, features_stride, inputs, units, unit);
  UNROLL for (int i = 0; i < TILE_ROWS(columns) / fill_rows; ++i) {
    const int tile_row = i * fill_rows + thread_index() / k_tile_units;
    float4 values[max_unit_float4s];
    UNROLL for (int vec = 0; vec < UNIT_FLOAT4S(columns); ++vec) values[vec] = splat(0.0f);
    if (first_row + tile_row < rows && unit < units) {
      load_unit(columns, features + (first_row + tile_row) * features_stride, channels, values);
    }
    store_unit(columns, values, tile_row, left);
  }
}
