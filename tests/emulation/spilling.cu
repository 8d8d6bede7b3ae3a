// A kernel with 64 sums and 32 registers, which the check for spills must refuse.

extern "C" __global__ __launch_bounds__(1024, 2) void crowded(float* values, int rounds) {
  float sums[64] = {};
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < 64; ++i) sums[i] += values[64 * round + i];
  }
#pragma unroll
  for (int i = 0; i < 64; ++i) values[i] = sums[i];
}
