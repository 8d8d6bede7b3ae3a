// The portable tile GEMM. Each thread keeps its share of the tile in `sums`, and only these functions know
// which share that is. Their counterparts on tensor cores are in src/cuda/tensor_gemm.cuh.

FUNCTION void clear_sums(int columns, float4* sums) {
  UNROLL for (int i = 0; i < SUMS_PER_THREAD(columns); ++i) sums[i] = splat(0.0f);
}

FUNCTION void multiply_tiles(int columns, LOCAL const float4* left, GLOBAL const float4* right,
                             float4* sums) {
  const int vecs = columns / 4;
  left += thread_index() / vecs * LEFT_STRIDE(columns);
  right += thread_index() % vecs;
#pragma unroll 2
  for (int vec = 0; vec < TILE_K(columns) / 4; ++vec) {
    const float4 first = right[(4 * vec) * vecs];
    const float4 second = right[(4 * vec + 1) * vecs];
    const float4 third = right[(4 * vec + 2) * vecs];
    const float4 fourth = right[(4 * vec + 3) * vecs];
    UNROLL for (int i = 0; i < SUMS_PER_THREAD(columns); ++i) {
      const float4 factors = left[i * (block_size / vecs) * LEFT_STRIDE(columns) + vec];
      sums[i] = multiply_add(factors.x, first, sums[i]);
      sums[i] = multiply_add(factors.y, second, sums[i]);
      sums[i] = multiply_add(factors.z, third, sums[i]);
      sums[i] = multiply_add(factors.w, fourth, sums[i]);
    }
  }
}

FUNCTION void stage_band(int columns, const float4* sums, int band, LOCAL float4* left) {
  const int vecs = columns / 4;
  const int vec = thread_index() % vecs - band * (BAND_COLUMNS(columns) / 4);
  if (vec < 0 || vec >= BAND_COLUMNS(columns) / 4) return;
  UNROLL for (int i = 0; i < SUMS_PER_THREAD(columns); ++i) {
    left[(thread_index() / vecs + i * (block_size / vecs)) * LEFT_STRIDE(columns) + vec] = sums[i];
  }
}
