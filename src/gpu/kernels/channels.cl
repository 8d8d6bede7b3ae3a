// A float4 holds four adjacent channels of a row.

// Four channels of a row, of which `left` exist. The rest read as zero.
FUNCTION float4 load_channels(GLOBAL const float* from, int64 left) {
  if (left >= 4) return load_float4(from);
  return make_float4(from[0], left > 1 ? from[1] : 0.0f, left > 2 ? from[2] : 0.0f, 0.0f);
}

FUNCTION void store_channels(GLOBAL float* to, int64 left, float4 values) {
  if (left >= 4) {
    store_float4(to, values);
    return;
  }
  to[0] = values.x;
  if (left > 1) to[1] = values.y;
  if (left > 2) to[2] = values.z;
}

FUNCTION float4 splat(float value) { return make_float4(value, value, value, value); }

FUNCTION float4 larger(float4 a, float4 b) {
  return make_float4(fmax(a.x, b.x), fmax(a.y, b.y), fmax(a.z, b.z), fmax(a.w, b.w));
}

FUNCTION float4 plus(float4 a, float4 b) { return make_float4(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w); }
FUNCTION float4 minus(float4 a, float4 b) { return make_float4(a.x - b.x, a.y - b.y, a.z - b.z, a.w - b.w); }
FUNCTION float4 times(float4 a, float4 b) { return make_float4(a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w); }
FUNCTION float inner_product(float4 a, float4 b) { return (a.x * b.x + a.y * b.y) + (a.z * b.z + a.w * b.w); }

FUNCTION float4 float4_over_count(float4 sum, int count) {
  return make_float4(divide_by_count(sum.x, count), divide_by_count(sum.y, count),
                     divide_by_count(sum.z, count), divide_by_count(sum.w, count));
}

// For each channel of a float4, the value of its group of `size` adjacent channels.
FUNCTION float4 load_grouped(GLOBAL const float* values, int size, int channel, int channels) {
  if (size == 1) return load_channels(values + channel, channels - channel);
  if (size % 4 == 0) return splat(values[channel / size]);
  const int last = channels - 1;
  return make_float4(values[channel / size], values[min(channel + 1, last) / size],
                     values[min(channel + 2, last) / size], values[min(channel + 3, last) / size]);
}

typedef struct {
  int64 row;
  int channel, left;
} Float4Index;

// For kernels with a thread for each float4 of each row.
FUNCTION Float4Index float4_of_item(int channels) {
  const int vecs = (channels + 3) / 4;
  const int64 row = item_index() / vecs;
  const int channel = (int)(item_index() - row * vecs) * 4;
  const Float4Index vec = {row, channel, channels - channel};
  return vec;
}

FUNCTION float4 load_float4_at(GLOBAL const float* matrix, int64 stride, int64 row, Float4Index vec) {
  return load_channels(matrix + row * stride + vec.channel, vec.left);
}

// A `Target`: a result replaces what is there, or is added to it.
#define TARGET_PARAMETERS(name) GLOBAL float *name, int64 name##_stride, int name##_adds
#define TARGET_ARGUMENTS(name) name, name##_stride, name##_adds

FUNCTION void put_float4(TARGET_PARAMETERS(out), Float4Index vec, float4 values) {
  GLOBAL float* to = out + vec.row * out_stride + vec.channel;
  store_channels(to, vec.left, out_adds ? plus(load_channels(to, vec.left), values) : values);
}
