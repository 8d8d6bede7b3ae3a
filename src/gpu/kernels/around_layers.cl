// The kernels that run before and after the product of a layer.

// Lays a matrix with `inputs` rows for each kernel point out as right tiles, in the order they are read: for
// each tile of columns, `steps` of them. All padding is zero.
KERNEL(group_size)
void pack_weights(GLOBAL const float* weights, int64 weights_stride, int64 rows, int inputs, int units,
                  int outputs, int steps, int columns, int64 count, GLOBAL float* packed) {
  const int64 index = item_index();
  if (index >= count) return;
  const int layer_depth = steps * STEP_DEPTH(columns);
  const int output = (int)(index / columns / layer_depth * columns + index % columns);
  const int depth = (int)(index / columns % layer_depth);
  const int quad = depth % STEP_DEPTH(columns) / 4;
  const int unit = depth / STEP_DEPTH(columns) * step_units + quad % step_units;
  const int64 kernel_point = unit / units;
  const int input = 4 * (quad / step_units * units + unit % units) + depth % 4;
  const int64 row = kernel_point * inputs + input;
  packed[index] =
      row < rows && input < inputs && output < outputs ? weights[row * weights_stride + output] : 0.0f;
}

// For count normalisation: whether each row's features sum to more than 0.
KERNEL(group_size)
void flag_positive_rows(GLOBAL const float* features, int64 features_stride, int rows, int inputs,
                        GLOBAL int* flags) {
  const int64 row = item_index();
  if (row >= rows) return;
  float sum = 0.0f;
  for (int input = 0; input < inputs; ++input) sum += features[row * features_stride + input];
  flags[row] = sum > 0.0f ? 1 : 0;
}

// The number of each query's flagged neighbours, or 1 if there is none.
KERNEL(group_size)
void count_flagged_neighbors(EDGE_PARAMETERS, GLOBAL const int* flags, int rows, GLOBAL int* divisors) {
  const int64 row = item_index();
  if (row >= rows) return;
  int count = 0;
  for (int slot = 0; slot < width; ++slot) {
    const int support = table[row * table_stride + slot];
    if (is_row(support, supports_count) && is_finite(squared_length(edge_of(EDGE_ARGUMENTS, row, support)))) {
      count += flags[support];
    }
  }
  divisors[row] = max(count, 1);
}

// Ends a layer that was cut into slices: adds their sums in order, with a thread for every four outputs.
KERNEL(group_size)
void add_slices(GLOBAL const float4* slice_sums, int slices, OUTPUT_PARAMETERS) {
  const int quads = (outputs + 3) / 4;
  const int64 slice_quads = (int64)rows * quads;
  const int64 index = item_index();
  if (index >= slice_quads) return;
  float4 sum = slice_sums[index];
  for (int slice = 1; slice < slices; ++slice) {
    sum = multiply_add(1.0f, slice_sums[slice * slice_quads + index], sum);
  }
  store_outputs(index / quads, (int)(index % quads) * 4, sum, OUTPUT_ARGUMENTS);
}
