// KPConvD and KPConvX.

// A thread for each entry.
KERNEL(block_size)
void link_closest(EDGE_PARAMETERS, KERNEL_POINT_PARAMETERS, int rows, GLOBAL int* link_points,
                  GLOBAL float* link_influences) {
  const int64 row = item_index() / width;
  if (row >= rows) return;
  const int support = table[row * table_stride + (item_index() - row * width)];
  int point = -1;
  float weight = 0.0f;
  if (is_row(support, supports_count)) {
    const float4 edge = edge_of(EDGE_ARGUMENTS, row, support);
    const Closest closest = closest_kernel_point(KERNEL_POINT_ARGUMENTS, row, edge);
    if (is_finite(squared_length(edge))) weight = influence_at(closest.squared_distance, influence, falloff);
    if (weight > 0.0f) point = closest.point;
  }
  link_points[item_index()] = point;
  link_influences[item_index()] = weight;
}

FUNCTION float4 load_gates(GLOBAL const float* scores, int head_size, int channel, int channels) {
  const float4 vec = load_grouped(scores, head_size, channel, channels);
  if (head_size % 4 == 0) return splat(sigmoid(vec.x));
  return make_float4(sigmoid(vec.x), sigmoid(vec.y), sigmoid(vec.z), sigmoid(vec.w));
}

// A thread for each float4. Over a reversed table and its links, it gives the features' gradient.
KERNEL(block_size)
void convolve_depthwise(TABLE_PARAMETERS, LINK_PARAMETERS, ATTENTION_PARAMETERS, GLOBAL const float* features,
                        int64 features_stride, GLOBAL const float* weights, int64 weights_stride,
                        OUTPUT_PARAMETERS) {
  const Float4Index vec = float4_of_item(outputs);
  if (vec.row >= rows) return;
  GLOBAL const int* entries = row_entries(TABLE_ARGUMENTS, vec.row);
  const int length = row_length(TABLE_ARGUMENTS, vec.row);
  const int64 first_link = row_starts ? (int64)row_starts[vec.row] : vec.row * width;
  float4 sum = splat(0.0f);
  for (int slot = 0; slot < length; ++slot) {
    const int point = link_points[first_link + slot];
    const int entry = entries[slot];
    if (point < 0) continue;
    float4 term = times(load_float4_at(features, features_stride, entry, vec),
                        load_float4_at(weights, weights_stride, point, vec));
    if (attention) {
      GLOBAL const float* scores =
          attention + (row_starts ? entry : vec.row) * attention_stride + point * heads;
      term = times(term, load_gates(scores, head_size, vec.channel, outputs));
    }
    sum = multiply_add(link_influences[first_link + slot], term, sum);
  }
  store_outputs(vec.row, vec.channel, sum, OUTPUT_ARGUMENTS);
}
