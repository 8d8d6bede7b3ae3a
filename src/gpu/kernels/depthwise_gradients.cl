// The gradients of KPConvD and KPConvX.

// The links of a reversed table, with a thread for each of its members. A row that names a support twice has
// the same link both times.
KERNEL(block_size)
void reverse_links(TABLE_PARAMETERS, LINK_PARAMETERS, GLOBAL const int* readers,
                   GLOBAL const int* reader_starts, int support_count, GLOBAL int* reversed_points,
                   GLOBAL float* reversed_influences) {
  const int64 position = item_index();
  if (position >= reader_starts[support_count]) return;
  const int support = segment_of(reader_starts, support_count, position);
  const int64 row = readers[position];
  int slot = 0;
  while (slot + 1 < width && table[row * table_stride + slot] != support) ++slot;
  reversed_points[position] = link_points[row * width + slot];
  reversed_influences[position] = link_influences[row * width + slot];
}

#define DEPTHWISE_PARAMETERS                                                                    \
  TABLE_PARAMETERS, LINK_PARAMETERS, ATTENTION_PARAMETERS, GLOBAL const float *features,        \
      int64 features_stride, int channels, GLOBAL const float *gradient, int64 gradient_stride, \
      int kernel_size

// The partial sums of the weights' gradient, `[parts, kernel_size, channels]`, for `points` kernel points. A
// thread has one channel, and a sum in local memory for each of the points.
KERNEL(block_size)
void sum_depthwise_weights(PARTITION_PARAMETERS, DEPTHWISE_PARAMETERS, int first_point, int points,
                           GLOBAL float* partials SCRATCH_PARAMETER(float, point_sums)) {
  SCRATCH(float, point_sums);
  const ThreadRows own = rows_of_thread(PARTITION_ARGUMENTS);
  const int channel = own.column;
  LOCAL float* sums = point_sums + thread_index();
  for (int point = 0; point < points; ++point) sums[point * block_size] = 0.0f;
  for (int64 row = own.first_row; row < own.end_row && channel < channels; row += own.row_step) {
    const float flow = gradient[row * gradient_stride + channel];
    for (int slot = 0; slot < width; ++slot) {
      const int point = link_points[row * width + slot];
      const int support = table[row * table_stride + slot];
      if (!is_row(point - first_point, points)) continue;
      float term = link_influences[row * width + slot] * flow * features[support * features_stride + channel];
      if (attention) term *= sigmoid(attention[row * attention_stride + point * heads + channel / head_size]);
      sums[(point - first_point) * block_size] += term;
    }
  }
  block_barrier();

  for (int point = thread_index() / across; point < points && channel < channels;
       point += block_size / across) {
    float sum = 0.0f;
    for (int thread = thread_index() % across; thread < block_size; thread += across) {
      sum += point_sums[point * block_size + thread];
    }
    partials[((int64)own.part * kernel_size + first_point + point) * channels + channel] = sum;
  }
}

// A thread for each head of a query, which alone writes that head's columns.
KERNEL(block_size)
void attention_gradient(DEPTHWISE_PARAMETERS, GLOBAL const float* weights, int64 weights_stride, int rows,
                        GLOBAL float* out, int64 out_stride) {
  const int64 row = item_index() / heads;
  const int head = (int)(item_index() - row * heads);
  if (row >= rows) return;
  out += row * out_stride + head;
  for (int point = 0; point < kernel_size; ++point) out[point * heads] = 0.0f;
  for (int slot = 0; slot < width; ++slot) {
    const int point = link_points[row * width + slot];
    const int support = table[row * table_stride + slot];
    if (point < 0) continue;
    float agreement = 0.0f;
    for (Float4Index vec = {row, head * head_size, head_size}; vec.left > 0;
         vec.channel += 4, vec.left -= 4) {
      const float4 term = times(load_float4_at(features, features_stride, support, vec),
                                load_float4_at(weights, weights_stride, point, vec));
      agreement += inner_product(term, load_float4_at(gradient, gradient_stride, row, vec));
    }
    const float gate = sigmoid(attention[row * attention_stride + point * heads + head]);
    out[point * heads] += gate * (1.0f - gate) * link_influences[row * width + slot] * agreement;
  }
}
