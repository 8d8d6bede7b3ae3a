// The edges of a table, the kernel points, and the influence of one on the other.

// With `row_starts` the table is reversed: its rows are the layer's supports, which stand in `queries`.
#define EDGE_PARAMETERS                                                                                   \
  GLOBAL const float *queries, int64 queries_stride, GLOBAL const float *supports, int64 supports_stride, \
      int supports_count, TABLE_PARAMETERS
#define EDGE_ARGUMENTS queries, queries_stride, supports, supports_stride, supports_count, TABLE_ARGUMENTS

// `falloff` is 1 / extent for the linear influence, and the rate of the Gaussian one. `offsets` makes a layer
// deformable.
#define KERNEL_POINT_PARAMETERS                                                                          \
  GLOBAL const float *kernel_points, int64 kernel_points_stride, int kernel_size, int influence,         \
      float falloff, int closest_only, GLOBAL const float *offsets, int64 offsets_stride, int modulated, \
      float extent
#define KERNEL_POINT_ARGUMENTS                                                                 \
  kernel_points, kernel_points_stride, kernel_size, influence, falloff, closest_only, offsets, \
      offsets_stride, modulated, extent

// The values of kpconv::Influence.
enum { linear_influence, gaussian_influence, constant_influence };

FUNCTION float influence_at(float squared_distance, int influence, float falloff) {
  if (influence == linear_influence) return fmax(0.0f, 1.0f - sqrt(squared_distance) * falloff);
  return influence == gaussian_influence ? exp(-squared_distance * falloff) : 1.0f;
}

FUNCTION float sigmoid(float value) { return 1.0f / (1.0f + exp(-value)); }

// From the layer's query to its support, whichever of them the row is.
FUNCTION float4 edge_between(EDGE_PARAMETERS, float4 row_point, int entry) {
  const float4 entry_point = load_point(supports, supports_stride, entry);
  return row_starts ? difference(row_point, entry_point) : difference(entry_point, row_point);
}

FUNCTION float4 edge_of(EDGE_PARAMETERS, int64 row, int entry) {
  return edge_between(EDGE_ARGUMENTS, load_point(queries, queries_stride, row), entry);
}

// Where kernel point k, which rests at `point`, is for a query.
FUNCTION float4 moved_point(KERNEL_POINT_PARAMETERS, int64 query, int k, float4 point) {
  if (!offsets) return point;
  return plus(point, times(load_point(offsets + 3 * k, offsets_stride, query), splat(extent)));
}

FUNCTION float4 kernel_point_for(KERNEL_POINT_PARAMETERS, int64 query, int k) {
  return moved_point(KERNEL_POINT_ARGUMENTS, query, k, load_point(kernel_points, kernel_points_stride, k));
}

FUNCTION float modulation_of(KERNEL_POINT_PARAMETERS, int64 query, int k) {
  return offsets && modulated ? 2.0f * sigmoid(offsets[query * offsets_stride + 3 * kernel_size + k]) : 1.0f;
}

typedef struct {
  int point;
  float squared_distance;
} Closest;

FUNCTION Closest closest_kernel_point(KERNEL_POINT_PARAMETERS, int64 query, float4 edge) {
  Closest closest = {0, INFINITY};
  NO_UNROLL for (int k = 0; k < kernel_size; ++k) {
    const float squared =
        squared_length(difference(edge, kernel_point_for(KERNEL_POINT_ARGUMENTS, query, k)));
    if (squared < closest.squared_distance) {
      closest.squared_distance = squared;
      closest.point = k;
    }
  }
  return closest;
}
