// What training adds to norms: their running moments and their gradients.

// A thread for each channel.
KERNEL(group_size)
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

FUNCTION float4 gradient_before_activation(FLOW_PARAMETERS, float negative_slope, Quad quad) {
  const float4 flow = load_quad(gradient, gradient_stride, quad.row, quad);
  if (!result) return flow;
  const float4 y = load_quad(result, result_stride, quad.row, quad);
  return times(flow, make_float4(y.x > 0.0f ? 1.0f : negative_slope, y.y > 0.0f ? 1.0f : negative_slope,
                                 y.z > 0.0f ? 1.0f : negative_slope, y.w > 0.0f ? 1.0f : negative_slope));
}

// The partial sums of the gradients of the bias and, with features, of the weight.
KERNEL(group_size)
void sum_norm_gradients(BLOCK_PARAMETERS, NORM_PARAMETERS, FLOW_PARAMETERS, GLOBAL float* pairs) {
  LOCAL_ARRAY float4 terms[group_size];
  const Strand strand = strand_of_thread(BLOCK_ARGUMENTS);
  Quad quad = {strand.first_row, 4 * strand.column, channels - 4 * strand.column};
  float4 of_bias = splat(0.0f);
  float4 of_weight = splat(0.0f);
  if (quad.left > 0) {
    const Standard standard = standard_of(NORM_ARGUMENTS, quad.channel);
    for (; quad.row < strand.end_row; quad.row += strand.row_step) {
      const float4 flow = gradient_before_activation(FLOW_ARGUMENTS, negative_slope, quad);
      of_bias = plus(of_bias, flow);
      if (features) of_weight = plus(of_weight, times(flow, standardized(NORM_ARGUMENTS, standard, quad)));
    }
  }
  store_pairs(BLOCK_ARGUMENTS, strand, channels, of_bias, of_weight, terms, pairs);
}

// A group of threads for each group of channels. The two rows of `means` get the group's means of the
// gradient of the standardised features, and of its product with them.
KERNEL(group_size)
void finish_norm_gradients(GLOBAL const float* pairs, int parts, int size, float count,
                           GLOBAL const float* weight, GLOBAL float* weight_gradient,
                           GLOBAL float* bias_gradient, GLOBAL float* means, int64 means_stride) {
  LOCAL_ARRAY float4 terms[group_size];
  const int group = (int)group_index();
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

// A thread for each quad. `means` is absent if the moments are constants.
KERNEL(group_size)
void normalize_backward(NORM_PARAMETERS, FLOW_PARAMETERS, int rows, GLOBAL const float* means,
                        int64 means_stride, TARGET_PARAMETERS(of_features), TARGET_PARAMETERS(of_residual)) {
  const Quad quad = quad_of_item(channels);
  if (quad.row >= rows) return;
  float4 flow = gradient_before_activation(FLOW_ARGUMENTS, negative_slope, quad);
  if (of_residual) put_quad(TARGET_ARGUMENTS(of_residual), quad, flow);
  if (!of_features) return;
  const Standard standard = standard_of(NORM_ARGUMENTS, quad.channel);
  if (weight) flow = times(flow, load_quad(weight, 0, 0, quad));
  if (means) {
    const float4 slope = load_grouped(means + means_stride, size, quad.channel, channels);
    flow = minus(minus(flow, load_grouped(means, size, quad.channel, channels)),
                 times(slope, standardized(NORM_ARGUMENTS, standard, quad)));
  }
  put_quad(TARGET_ARGUMENTS(of_features), quad, times(flow, standard.scale));
}
