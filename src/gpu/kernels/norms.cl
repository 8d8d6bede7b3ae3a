// Batch and group norms. Their moments take two rounds, as exact as two passes.

// The sums of the deviations from `means`, or from 0 without them, and of their squares.
KERNEL(block_size)
void sum_deviations(PARTITION_PARAMETERS, GLOBAL const float* features, int64 features_stride, int channels,
                    GLOBAL const float* means, int size, GLOBAL float* pairs) {
  LOCAL_ARRAY float4 terms[block_size];
  const ThreadRows own = rows_of_thread(PARTITION_ARGUMENTS);
  const int channel = 4 * own.column;
  float4 sum = splat(0.0f);
  float4 squares = splat(0.0f);
  if (channel < channels) {
    const float4 mean = means ? load_grouped(means, size, channel, channels) : splat(0.0f);
    for (int64 row = own.first_row; row < own.end_row; row += own.row_step) {
      const float4 deviation =
          minus(load_channels(features + row * features_stride + channel, channels - channel), mean);
      sum = plus(sum, deviation);
      squares = plus(squares, times(deviation, deviation));
    }
  }
  store_pairs(PARTITION_ARGUMENTS, own, channels, sum, squares, terms, pairs);
}

// A block for each group of channels. The second round corrects the mean of the first.
KERNEL(block_size)
void finish_moments(GLOBAL const float* pairs, int parts, int size, float count, int second_round,
                    GLOBAL float* moments, int64 moments_stride) {
  LOCAL_ARRAY float4 terms[block_size];
  const int group = (int)block_index();
  const float4 sums = add_pairs(pairs, parts, group * size, size, terms);
  if (thread_index() == 0) {
    const float shift = sums.x / count;
    const float variance = sums.y / count - shift * shift;
    moments[group] = second_round ? moments[group] + shift : shift;
    moments[moments_stride + group] = variance < 0.0f ? 0.0f : variance;
  }
}

// A thread for each float4.
KERNEL(block_size)
void normalize_rows(NORM_PARAMETERS, GLOBAL const float* bias, GLOBAL const float* residual,
                    int64 residual_stride, GLOBAL float* out, int64 out_stride, int rows) {
  const Float4Index vec = float4_of_item(channels);
  if (vec.row >= rows) return;
  float4 y = standardized(NORM_ARGUMENTS, standard_of(NORM_ARGUMENTS, vec.channel), vec);
  if (weight) y = times(y, load_float4_at(weight, 0, 0, vec));
  if (bias) y = plus(y, load_float4_at(bias, 0, 0, vec));
  if (residual) y = plus(y, load_float4_at(residual, residual_stride, vec.row, vec));
  put_float4(out, out_stride, 0, vec, activate(y, negative_slope));
}
