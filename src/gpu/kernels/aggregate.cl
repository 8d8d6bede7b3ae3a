// The left tile of a convolution: for each query and kernel point, its neighbours' features weighted by
// influence. A pass first marks the edges with an influence that is not zero, a bit each, and then reads the
// features of only those.

#define EDGE_PARAMETERS                                                                                   \
  GLOBAL const float *queries, int64 queries_stride, GLOBAL const float *supports, int64 supports_stride, \
      int supports_count, GLOBAL const int *table, int64 table_stride, int width
#define EDGE_ARGUMENTS \
  queries, queries_stride, supports, supports_stride, supports_count, table, table_stride, width

// `falloff` is 1 / extent for the linear influence, and the rate of the Gaussian one.
#define KERNEL_POINT_PARAMETERS                                                                  \
  GLOBAL const float *kernel_points, int64 kernel_points_stride, int kernel_size, int influence, \
      float falloff, int closest_only
#define KERNEL_POINT_ARGUMENTS \
  kernel_points, kernel_points_stride, kernel_size, influence, falloff, closest_only

// The values of kpconv::Influence.
enum { linear_influence, gaussian_influence, constant_influence };

// The four rows that 32 threads read start on different banks.
enum { marks_stride = 2 * pass_kernel_points + 8 };

// The steps of a tile whose kernel points' marks fit local memory. A mark stands for `span` adjacent slots of
// the table, so that one pass serves a table of any width.
typedef struct {
  int64 first_row;
  int end_step, first_point, points, span;
} Pass;

FUNCTION Pass pass_from(int first_step, Tile tile, int units, int kernel_size, int width) {
  const int first_point = first_step * step_units / units;
  const int64 limit = (int64)(first_point + pass_kernel_points) * units / step_units;
  const int end_step = limit < tile.end_step ? (int)limit : tile.end_step;
  const int end_point = min((end_step * step_units + units - 1) / units, kernel_size);
  const Pass pass = {tile.first_row, end_step, first_point, end_point - first_point,
                     (width + mark_bits - 1) / mark_bits};
  return pass;
}

FUNCTION int mark_index(int tile_row, int point, int word) {
  return tile_row * marks_stride + word * pass_kernel_points + point;
}

FUNCTION float influence_at(float squared_distance, int influence, float falloff) {
  if (influence == linear_influence) return fmax(0.0f, 1.0f - sqrt(squared_distance) * falloff);
  return influence == gaussian_influence ? exp(-squared_distance * falloff) : 1.0f;
}

FUNCTION float4 edge_of(EDGE_PARAMETERS, int64 row, int support) {
  return difference(load_point(supports, supports_stride, support), load_point(queries, queries_stride, row));
}

FUNCTION int closest_kernel_point(KERNEL_POINT_PARAMETERS, float4 edge) {
  int closest = 0;
  float least = INFINITY;
  NO_UNROLL for (int k = 0; k < kernel_size; ++k) {
    const float squared =
        squared_length(difference(edge, load_point(kernel_points, kernel_points_stride, k)));
    if (squared < least) {
      least = squared;
      closest = k;
    }
  }
  return closest;
}

// A bit for each of the pass's kernel points from `begin` to `end` that an edge counts for.
FUNCTION uint reached_points(KERNEL_POINT_PARAMETERS, Pass pass, LOCAL const float4* pass_points, int begin,
                             int end, float4 edge) {
  if (!is_finite(squared_length(edge))) return 0;
  if (closest_only) {
    const int closest = closest_kernel_point(KERNEL_POINT_ARGUMENTS, edge) - pass.first_point;
    begin = max(begin, closest);
    end = min(end, closest + 1);
  }
  uint reached = 0;
  for (int point = begin; point < end; ++point) {
    const float squared = squared_length(difference(edge, pass_points[point]));
    const bool counts = influence != linear_influence || squared * falloff * falloff < 1.0f;
    reached |= (counts ? 1u : 0u) << point;
  }
  return reached;
}

// Sets the marks of this thread's edges, and returns the kernel points that they reach.
FUNCTION uint mark_edges(EDGE_PARAMETERS, KERNEL_POINT_PARAMETERS, Pass pass, LOCAL const float4* pass_points,
                         int tile_rows, LOCAL uint* marks) {
  const int bits = min(width, (int)mark_bits);
  uint any_reached = 0;
  NO_UNROLL for (int index = thread_index(); index < tile_rows * bits; index += group_size) {
    const int tile_row = index / bits;
    const int bit = index - tile_row * bits;
    const int64 row = pass.first_row + tile_row;
    uint reached = 0;
    NO_UNROLL for (int slot = bit * pass.span; slot < min((bit + 1) * pass.span, width); ++slot) {
      const int support = table[row * table_stride + slot];
      if (!is_row(support, supports_count)) continue;
      reached |= reached_points(KERNEL_POINT_ARGUMENTS, pass, pass_points, 0, pass.points,
                                edge_of(EDGE_ARGUMENTS, row, support));
    }
    any_reached |= reached;
    NO_UNROLL for (; reached != 0; reached &= reached - 1) {
      atomic_set_bits(marks + mark_index(tile_row, lowest_bit(reached), bit / 32), 1u << bit % 32);
    }
  }
  return any_reached;
}

// One unit of one query's sum for one kernel point. Neighbours are added in the table's order.
FUNCTION void aggregate(int columns, EDGE_PARAMETERS, KERNEL_POINT_PARAMETERS, GLOBAL const float* features,
                        int64 features_stride, Channels channels, Pass pass, LOCAL const float4* pass_points,
                        LOCAL const uint* marks, int tile_row, int point, float4* sums) {
  UNROLL for (int quad = 0; quad < UNIT_QUADS(columns); ++quad) sums[quad] = splat(0.0f);
  uint first_word = marks[mark_index(tile_row, point, 0)];
  uint second_word = marks[mark_index(tile_row, point, 1)];
  if ((first_word | second_word) == 0) return;
  const int64 row = pass.first_row + tile_row;
  const float4 query = load_point(queries, queries_stride, row);
  const float4 kernel_point = pass_points[point];
  GLOBAL const int* slots = table + row * table_stride;

  // One loop for both words and all spans, in which the threads of a warp stay together.
  int slot = 0;
  int end_slot = 0;
  NO_UNROLL for (; slot < end_slot || (first_word | second_word) != 0; ++slot) {
    if (slot == end_slot) {
      slot = pass.span * (first_word != 0 ? lowest_bit(first_word) : 32 + lowest_bit(second_word));
      end_slot = min(slot + pass.span, width);
      if (first_word == 0) second_word &= second_word - 1;
      first_word &= first_word - 1;
    }
    const int support = slots[slot];
    if (!is_row(support, supports_count)) continue;
    float4 values[most_unit_quads];
    load_unit(columns, features + support * features_stride, channels, values);
    const float4 edge = difference(load_point(supports, supports_stride, support), query);
    if (pass.span > 1 && !reached_points(KERNEL_POINT_ARGUMENTS, pass, pass_points, point, point + 1, edge)) {
      continue;
    }
    const float weight = influence_at(squared_length(difference(edge, kernel_point)), influence, falloff);
    UNROLL for (int quad = 0; quad < UNIT_QUADS(columns); ++quad) {
      sums[quad] = multiply_add(weight, values[quad], sums[quad]);
    }
  }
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
