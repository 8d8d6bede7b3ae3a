// The left tile of a convolution: for each query and kernel point, its neighbours' features weighted by
// influence. A pass first marks the edges with an influence that is not zero, a bit each, and then reads the
// features of only those.

#define EDGE_PARAMETERS                                                                                   \
  GLOBAL const float *queries, int64 queries_stride, GLOBAL const float *supports, int64 supports_stride, \
      int supports_count, GLOBAL const int *table, int64 table_stride, int width
#define EDGE_ARGUMENTS \
  queries, queries_stride, supports, supports_stride, supports_count, table, table_stride, width

// `falloff` is 1 / extent for the linear influence, and the rate of the Gaussian one.
#define KERNEL_POINT_PARAMETERS \
  GLOBAL const float *kernel_points, int64 kernel_points_stride, int kernel_size, int influence, float falloff
#define KERNEL_POINT_ARGUMENTS kernel_points, kernel_points_stride, kernel_size, influence, falloff

// The values of kpconv::Influence.
enum { linear_influence, gaussian_influence, constant_influence };

enum { pass_marks = tile_rows * pass_kernel_points * pass_words };

// The part of a convolution whose marks fit local memory.
typedef struct {
  int64 first_row;
  int rows, first_slot, first_kernel_point;
} Pass;

FUNCTION int mark_index(int tile_row, int pass_kernel_point, int word) {
  return (word * pass_kernel_points + pass_kernel_point) * tile_rows + tile_row;
}

FUNCTION float influence_at(float squared_distance, int influence, float falloff) {
  if (influence == linear_influence) return fmax(0.0f, 1.0f - sqrt(squared_distance) * falloff);
  return influence == gaussian_influence ? exp(-squared_distance * falloff) : 1.0f;
}

FUNCTION float4 edge_of(EDGE_PARAMETERS, int64 row, int support) {
  return difference(load_point(supports, supports_stride, support), load_point(queries, queries_stride, row));
}

FUNCTION float squared_distance_to(KERNEL_POINT_PARAMETERS, int kernel_point, float4 edge) {
  return squared_length(difference(edge, load_point(kernel_points, kernel_points_stride, kernel_point)));
}

// A bit for each of the pass's kernel points that an edge counts for.
FUNCTION uint reached_kernel_points(KERNEL_POINT_PARAMETERS, int closest_only, int first, float4 edge) {
  int begin = first;
  int end = min(first + pass_kernel_points, kernel_size);
  if (closest_only) {
    int closest = 0;
    float least = INFINITY;
    for (int k = 0; k < kernel_size; ++k) {
      const float squared = squared_distance_to(KERNEL_POINT_ARGUMENTS, k, edge);
      if (squared < least) {
        least = squared;
        closest = k;
      }
    }
    begin = max(begin, closest);
    end = min(end, closest + 1);
  }
  uint reached = 0;
  for (int k = begin; k < end; ++k) {
    const float squared = squared_distance_to(KERNEL_POINT_ARGUMENTS, k, edge);
    const bool counts = influence != linear_influence || squared * falloff * falloff < 1.0f;
    reached |= (counts ? 1u : 0u) << (k - first);
  }
  return reached;
}

// Sets the marks of this thread's edges, and returns the kernel points that they reach.
FUNCTION uint mark_edges(EDGE_PARAMETERS, KERNEL_POINT_PARAMETERS, int closest_only, Pass pass,
                         LOCAL uint* marks) {
  const int slots = min(width - pass.first_slot, (int)pass_neighbors);
  uint any_reached = 0;
  for (int index = thread_index(); index < pass.rows * slots; index += group_size) {
    const int tile_row = index / slots;
    const int slot = index % slots;
    const int64 row = pass.first_row + tile_row;
    const int support = table[row * table_stride + pass.first_slot + slot];
    if (!is_row(support, supports_count)) continue;
    const float4 edge = edge_of(EDGE_ARGUMENTS, row, support);
    if (!is_finite(squared_length(edge))) continue;
    uint reached = reached_kernel_points(KERNEL_POINT_ARGUMENTS, closest_only, pass.first_kernel_point, edge);
    any_reached |= reached;
    for (; reached != 0; reached &= reached - 1) {
      atomic_set_bits(marks + mark_index(tile_row, lowest_bit(reached), slot / 32), 1u << slot % 32);
    }
  }
  return any_reached;
}

// Four channels of one query's sum for one kernel point. Neighbours are added in the table's order.
FUNCTION float4 aggregate(EDGE_PARAMETERS, KERNEL_POINT_PARAMETERS, GLOBAL const float* channels,
                          int64 features_stride, int channels_left, Pass pass, LOCAL const uint* marks,
                          int tile_row, int pass_kernel_point) {
  const int64 row = pass.first_row + tile_row;
  float4 sum = splat(0.0f);
  for (int word = 0; word < pass_words; ++word) {
    for (uint marked = marks[mark_index(tile_row, pass_kernel_point, word)]; marked != 0;
         marked &= marked - 1) {
      const int support = table[row * table_stride + pass.first_slot + 32 * word + lowest_bit(marked)];
      const float squared =
          squared_distance_to(KERNEL_POINT_ARGUMENTS, pass.first_kernel_point + pass_kernel_point,
                              edge_of(EDGE_ARGUMENTS, row, support));
      sum = multiply_add(influence_at(squared, influence, falloff),
                         load_channels(channels + support * features_stride, channels_left), sum);
    }
  }
  return sum;
}

// For count normalisation: whether each row's features sum to more than 0.
KERNEL(group_size)
void flag_positive_rows(GLOBAL const float* features, int64 features_stride, int rows, int inputs,
                        GLOBAL int* flags) {
  const int64 row = item_index();
  if (row >= rows) return;
  float sum = 0.0f;
  for (int input = 0; input < inputs; ++input) sum += features[row * features_stride + input];
  flags[row] = sum > 0.0f ? 1 : 0;
}

// The number of each query's flagged neighbours, or 1 if there is none.
KERNEL(group_size)
void count_flagged_neighbors(EDGE_PARAMETERS, GLOBAL const int* flags, int rows, GLOBAL int* divisors) {
  const int64 row = item_index();
  if (row >= rows) return;
  int count = 0;
  for (int slot = 0; slot < width; ++slot) {
    const int support = table[row * table_stride + slot];
    if (is_row(support, supports_count) && is_finite(squared_length(edge_of(EDGE_ARGUMENTS, row, support)))) {
      count += flags[support];
    }
  }
  divisors[row] = max(count, 1);
}
