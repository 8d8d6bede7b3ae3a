// What training adds to norms: their running moments and their gradients.

// A thread for each channel.
KERNEL(block_size)
void track_moments(GLOBAL const float* moments, int64 moments_stride, int channels, float unbiasing,
                   float momentum, GLOBAL float* running_mean, GLOBAL float* running_variance) {
  const int64 channel = item_index();
  if (channel >= channels) return;
  running_mean[channel] = (1.0f - momentum) * running_mean[channel] + momentum * moments[channel];
  running_variance[channel] = (1.0f - momentum) * running_variance[channel] +
                              momentum * (unbiasing * moments[moments_stride + channel]);
}

#define FLOW_PARAMETERS \
  GLOBAL const float *result, int64 result_stride, GLOBAL const float *gradient, int64 gradient_stride
#define FLOW_ARGUMENTS result, result_stride, gradient, gradient_stride

FUNCTION float4 gradient_before_activation(FLOW_PARAMETERS, float negative_slope, Float4Index vec) {
  const float4 flow = load_float4_at(gradient, gradient_stride, vec.row, vec);
  if (!result) return flow;
  const float4 y = load_float4_at(result, result_stride, vec.row, vec);
  return times(flow, make_float4(y.x > 0.0f ? 1.0f : negative_slope, y.y > 0.0f ? 1.0f : negative_slope,
                                 y.z > 0.0f ? 1.0f : negative_slope, y.w > 0.0f ? 1.0f : negative_slope));
}

// The partial sums of the gradients of the bias and, with features, of the weight.
KERNEL(block_size)
void sum_norm_gradients(PARTITION_PARAMETERS, NORM_PARAMETERS, FLOW_PARAMETERS, GLOBAL float* pairs) {
  LOCAL_ARRAY float4 terms[block_size];
  const ThreadRows own = rows_of_thread(PARTITION_ARGUMENTS);
  Float4Index vec = {own.first_row, 4 * own.column, channels - 4 * own.column};
  float4 of_bias = splat(0.0f);
  float4 of_weight = splat(0.0f);
  if (vec.left > 0) {
    const Standard standard = standard_of(NORM_ARGUMENTS, vec.channel);
    for (; vec.row < own.end_row; vec.row += own.row_step) {
      const float4 flow = gradient_before_activation(FLOW_ARGUMENTS, negative_slope, vec);
      of_bias = plus(of_bias, flow);
      if (features) of_weight = plus(of_weight, times(flow, standardized(NORM_ARGUMENTS, standard, vec)));
    }
  }
  store_pairs(PARTITION_ARGUMENTS, own, channels, of_bias, of_weight, terms, pairs);
}

// A block for each group of channels. The two rows of `means` get the group's means of the
// gradient of the standardised features, and of its product with them.
KERNEL(block_size)
void finish_norm_gradients(GLOBAL const float* pairs, int parts, int size, float count,
                           GLOBAL const float* weight, GLOBAL float* weight_gradient,
                           GLOBAL float* bias_gradient, GLOBAL float* means, int64 means_stride) {
  LOCAL_ARRAY float4 terms[block_size];
  const int group = (int)block_index();
  float4 total = splat(0.0f);
  for (int channel = group * size; channel < (group + 1) * size; ++channel) {
    const float4 sums = add_pairs(pairs, parts, channel, 1, terms);
    total = multiply_add(weight ? weight[channel] : 1.0f, sums, total);
    if (thread_index() == 0 && bias_gradient) bias_gradient[channel] = sums.x;
    if (thread_index() == 0 && weight_gradient) weight_gradient[channel] = sums.y;
  }
  if (thread_index() == 0 && means) {
    means[group] = total.x / count;
    means[means_stride + group] = total.y / count;
  }
}

// A thread for each float4. `means` is absent if the moments are constants.
KERNEL(block_size)
void normalize_backward(NORM_PARAMETERS, FLOW_PARAMETERS, int rows, GLOBAL const float* means,
                        int64 means_stride, TARGET_PARAMETERS(of_features), TARGET_PARAMETERS(of_residual)) {
  const Float4Index vec = float4_of_item(channels);
  if (vec.row >= rows) return;
  float4 flow = gradient_before_activation(FLOW_ARGUMENTS, negative_slope, vec);
  if (of_residual) put_float4(TARGET_ARGUMENTS(of_residual), vec, flow);
  if (!of_features) return;
  const Standard standard = standard_of(NORM_ARGUMENTS, vec.channel);
  if (weight) flow = times(flow, load_float4_at(weight, 0, 0, vec));
  if (means) {
    const float4 slope = load_grouped(means + means_stride, size, vec.channel, channels);
    flow = minus(minus(flow, load_grouped(means, size, vec.channel, channels)),
                 times(slope, standardized(NORM_ARGUMENTS, standard, vec)));
  }
  put_float4(TARGET_ARGUMENTS(of_features), vec, times(flow, standard.scale));
}
