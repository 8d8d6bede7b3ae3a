// The portable tile product. Each thread keeps its share of the tile in `sums`, and only these functions know
// which share that is. Their twins on tensor cores are in src/cuda/tensor_product.cuh.

FUNCTION void clear_sums(int columns, float4* sums) {
  UNROLL for (int i = 0; i < SUMS_PER_THREAD(columns); ++i) sums[i] = splat(0.0f);
}

FUNCTION void multiply_tiles(int columns, LOCAL const float4* left, GLOBAL const float4* right,
                             float4* sums) {
  const int quads = columns / 4;
  left += thread_index() / quads * LEFT_STRIDE(columns);
  right += thread_index() % quads;
#pragma unroll 2
  for (int quad = 0; quad < STEP_DEPTH(columns) / 4; ++quad) {
    const float4 first = right[(4 * quad) * quads];
    const float4 second = right[(4 * quad + 1) * quads];
    const float4 third = right[(4 * quad + 2) * quads];
    const float4 fourth = right[(4 * quad + 3) * quads];
    UNROLL for (int i = 0; i < SUMS_PER_THREAD(columns); ++i) {
      const float4 factors = left[i * (group_size / quads) * LEFT_STRIDE(columns) + quad];
      sums[i] = multiply_add(factors.x, first, sums[i]);
      sums[i] = multiply_add(factors.y, second, sums[i]);
      sums[i] = multiply_add(factors.z, third, sums[i]);
      sums[i] = multiply_add(factors.w, fourth, sums[i]);
    }
  }
}

FUNCTION void stage_band(int columns, const float4* sums, int band, LOCAL float4* left) {
  const int quads = columns / 4;
  const int quad = thread_index() % quads - band * (BAND_COLUMNS(columns) / 4);
  if (quad < 0 || quad >= BAND_COLUMNS(columns) / 4) return;
  UNROLL for (int i = 0; i < SUMS_PER_THREAD(columns); ++i) {
    left[(thread_index() / quads + i * (group_size / quads)) * LEFT_STRIDE(columns) + quad] = sums[i];
  }
}
