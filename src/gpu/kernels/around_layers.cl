// The kernels that run before and after the GEMM of a layer.

// Lays a matrix with `inputs` rows for each kernel point out as right tiles, in the order they are read: for
// each tile of columns, `k_tiles` of them. All padding is zero.
KERNEL(block_size)
void pack_weights(GLOBAL const float* weights, int64 weights_stride, int64 rows, int inputs, int units,
                  int outputs, int k_tiles, int columns, int64 count, GLOBAL float* packed) {
  const int64 index = item_index();
  if (index >= count) return;
  const int layer_k = k_tiles * TILE_K(columns);
  const int output = (int)(index / columns / layer_k * columns + index % columns);
  const int gemm_k = (int)(index / columns % layer_k);
  const int vec = gemm_k % TILE_K(columns) / 4;
  const int unit = gemm_k / TILE_K(columns) * k_tile_units + vec % k_tile_units;
  const int64 kernel_point = unit / units;
  const int input = 4 * (vec / k_tile_units * units + unit % units) + gemm_k % 4;
  const int64 row = kernel_point * inputs + input;
  packed[index] =
      row < rows && input < inputs && output < outputs ? weights[row * weights_stride + output] : 0.0f;
}

// For count normalisation: whether each row's features sum to more than 0.
KERNEL(block_size)
void flag_positive_rows(GLOBAL const float* features, int64 features_stride, int rows, int inputs,
                        GLOBAL int* flags) {
  const int64 row = item_index();
  if (row >= rows) return;
  float sum = 0.0f;
  for (int input = 0; input < inputs; ++input) sum += features[row * features_stride + input];
  flags[row] = sum > 0.0f ? 1 : 0;
}

// The number of each query's flagged neighbours, or 1 if there is none.
KERNEL(block_size)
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

// Ends a layer that was cut into splits: adds their sums in order, with a thread for every four outputs.
KERNEL(block_size)
void reduce_split_k(GLOBAL const float4* split_sums, int splits, OUTPUT_PARAMETERS) {
  const int vecs = (outputs + 3) / 4;
  const int64 split_float4s = (int64)rows * vecs;
  const int64 index = item_index();
  if (index >= split_float4s) return;
  float4 sum = split_sums[index];
  for (int split = 1; split < splits; ++split) {
    sum = multiply_add(1.0f, split_sums[split * split_float4s + index], sum);
  }
  store_outputs(index / vecs, (int)(index % vecs) * 4, sum, OUTPUT_ARGUMENTS);
}
