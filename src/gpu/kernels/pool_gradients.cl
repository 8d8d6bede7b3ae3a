// The gradients of pooling. Each input row gathers its own, so nothing is scattered.

// A thread for each channel of a pooled row, which finds the lowest row with its maximum, or -1. A row of
// `winners` has whole float4s.
KERNEL(block_size)
void find_winners(TABLE_PARAMETERS, int rows, int padding_is_zero, GLOBAL const float* features,
                  int64 features_stride, int feature_rows, int channels, GLOBAL int* winners) {
  const int padded = (channels + 3) / 4 * 4;
  const int64 row = item_index() / padded;
  const int channel = (int)(item_index() - row * padded);
  if (row >= rows) return;
  GLOBAL const int* entries = row_entries(TABLE_ARGUMENTS, row);
  const int length = channel < channels ? row_length(TABLE_ARGUMENTS, row) : 0;
  float maximum = -INFINITY;
  int winner = -1;
  bool has_padding = false;
  for (int slot = 0; slot < length; ++slot) {
    const int source = entries[slot];
    if (!is_row(source, feature_rows)) {
      has_padding = true;
      continue;
    }
    const float value = features[source * features_stride + channel];
    if (value > maximum || (value == maximum && (uint)source < (uint)winner)) {
      maximum = value;
      winner = source;
    }
  }
  winners[item_index()] = padding_is_zero && has_padding && maximum < 0.0f ? -1 : winner;
}

// The gradient of a pooled row, in the channels that the float4's row won.
FUNCTION float4 won_gradient(GLOBAL const int* winners, int channels, GLOBAL const float* gradient,
                             int64 gradient_stride, int64 pooled_row, Float4Index vec) {
  GLOBAL const int* won = winners + pooled_row * ((channels + 3) / 4 * 4) + vec.channel;
  const float4 flow = load_float4_at(gradient, gradient_stride, pooled_row, vec);
  const int row = (int)vec.row;
  return make_float4(won[0] == row ? flow.x : 0.0f, won[1] == row ? flow.y : 0.0f,
                     won[2] == row ? flow.z : 0.0f, won[3] == row ? flow.w : 0.0f);
}

// A thread for each float4 of a support, whose readers the table lists.
KERNEL(block_size)
void max_pool_backward(TABLE_PARAMETERS, GLOBAL const int* winners, GLOBAL const float* gradient,
                       int64 gradient_stride, int rows, int channels, TARGET_PARAMETERS(out)) {
  const Float4Index vec = float4_of_item(channels);
  if (vec.row >= rows) return;
  GLOBAL const int* readers = row_entries(TABLE_ARGUMENTS, vec.row);
  const int count = row_length(TABLE_ARGUMENTS, vec.row);
  float4 sum = splat(0.0f);
  int previous = -1;
  for (int index = 0; index < count; ++index) {
    const int reader = readers[index];
    // A row that names a support twice still has one maximum.
    if (reader != previous)
      sum = plus(sum, won_gradient(winners, channels, gradient, gradient_stride, reader, vec));
    previous = reader;
  }
  put_float4(TARGET_ARGUMENTS(out), vec, sum);
}

// A thread for each float4 of an input row. A maximum has `winners`, and a mean has the cells' `starts`.
KERNEL(block_size)
void pool_cells_backward(GLOBAL const int* cell_of_rows, int64 cell_of_rows_stride, int cells,
                         GLOBAL const int* winners, GLOBAL const int* starts, GLOBAL const float* gradient,
                         int64 gradient_stride, int rows, int channels, TARGET_PARAMETERS(out)) {
  const Float4Index vec = float4_of_item(channels);
  if (vec.row >= rows) return;
  const int cell = cell_of_rows[vec.row * cell_of_rows_stride];
  float4 flow = splat(0.0f);
  if (is_row(cell, cells)) {
    flow = winners ? won_gradient(winners, channels, gradient, gradient_stride, cell, vec)
                   : load_float4_at(gradient, gradient_stride, cell, vec);
    if (starts) flow = float4_over_count(flow, starts[cell + 1] - starts[cell]);
  }
  put_float4(TARGET_ARGUMENTS(out), vec, flow);
}

// A thread for each float4 of an input row.
KERNEL(block_size)
void global_average_backward(GLOBAL const int* starts, int clouds, GLOBAL const float* gradient,
                             int64 gradient_stride, int rows, int channels, TARGET_PARAMETERS(out)) {
  const Float4Index vec = float4_of_item(channels);
  if (vec.row >= rows) return;
  const int cloud = segment_of(starts, clouds, vec.row);
  const int count = cloud_start(starts, clouds, rows, cloud + 1) - cloud_start(starts, clouds, rows, cloud);
  put_float4(TARGET_ARGUMENTS(out), vec,
             float4_over_count(load_float4_at(gradient, gradient_stride, cloud, vec), count));
}
