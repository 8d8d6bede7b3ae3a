// Points, their cells and their clouds.

FUNCTION float4 load_point(GLOBAL const float* points, int64 stride, int64 row) {
  GLOBAL const float* point = points + row * stride;
  return make_float4(point[0], point[1], point[2], 0.0f);
}

FUNCTION bool is_finite(float value) { return (float_bits(value) & 0x7f800000u) != 0x7f800000u; }

FUNCTION bool is_finite_point(float4 point) {
  return is_finite(point.x) && is_finite(point.y) && is_finite(point.z);
}

FUNCTION float4 difference(float4 to, float4 from) {
  return make_float4(to.x - from.x, to.y - from.y, to.z - from.z, 0.0f);
}

FUNCTION float squared_length(float4 step) { return (step.x * step.x + step.y * step.y) + step.z * step.z; }

// Numbers the values that `floor(coordinate * inverse_cell)` can take, in order and without gaps. From 2^24
// on every float is whole, so its bits continue the count. The result lies within ±2^30.
FUNCTION int cell_number(float coordinate, float inverse_cell) {
  const float cell = floor(coordinate * inverse_cell);
  const float size = fabs(cell);
  const int number = size < 16777216.0f ? (int)size : (int)(float_bits(size) - 0x4b800000u) + 16777216;
  return cell < 0.0f ? -number : number;
}

typedef struct {
  int cloud, x, y, z;
} Cell;

FUNCTION Cell cell_at(int cloud, float4 point, float inverse_cell) {
  const Cell cell = {cloud, cell_number(point.x, inverse_cell), cell_number(point.y, inverse_cell),
                     cell_number(point.z, inverse_cell)};
  return cell;
}

// The last of `count` segments that starts at or before `position`. The first start is not read.
FUNCTION int segment_of(GLOBAL const int* starts, int count, int64 position) {
  int low = 0;
  int high = count;
  while (high - low > 1) {
    const int middle = low + (high - low) / 2;
    if (starts[middle] <= position) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return low;
}

// Where a cloud begins among `rows` stacked rows. The starts of a single cloud are not read.
FUNCTION int cloud_start(GLOBAL const int* starts, int clouds, int rows, int cloud) {
  if (cloud == 0) return 0;
  return cloud == clouds ? rows : starts[cloud];
}

// A batch as kernel parameters, which `DeviceBatch` fills.
#define BATCH_PARAMETERS(name)                                                                      \
  GLOBAL const float *name, int64 name##_stride, int name##_count, GLOBAL const int *name##_starts, \
      int name##_clouds
#define BATCH_ARGUMENTS(name) name, name##_stride, name##_count, name##_starts, name##_clouds
