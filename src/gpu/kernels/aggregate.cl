// The left tile of a convolution: for each query and kernel point, its neighbours' features weighted by
// influence. A pass first marks the edges with an influence that is not zero, a bit each, and then reads the
// features of only those.

// The four rows that 32 threads read start on different banks.
enum { masks_stride = 2 * pass_kernel_points + 8 };

// The K tiles of a tile whose kernel points' masks fit local memory.
typedef struct {
  int64 first_row;
  int end_k_tile, first_point, points;
} Pass;

// The pass that has these K tiles.
FUNCTION Pass pass_of(int64 first_row, int first_k_tile, int end_k_tile, int units, int kernel_size) {
  const int first_point = first_k_tile * k_tile_units / units;
  const int end_point = min((end_k_tile * k_tile_units + units - 1) / units, kernel_size);
  const Pass pass = {first_row, end_k_tile, first_point, end_point - first_point};
  return pass;
}

// The longest pass that starts at a K tile.
FUNCTION Pass pass_from(int first_k_tile, Tile tile, int units, int kernel_size) {
  const int64 limit =
      (int64)(first_k_tile * k_tile_units / units + pass_kernel_points) * units / k_tile_units;
  return pass_of(tile.first_row, first_k_tile, limit < tile.end_k_tile ? (int)limit : tile.end_k_tile, units,
                 kernel_size);
}

// A bit of a mask stands for this many adjacent slots of a row, so that one pass serves a row of any length.
FUNCTION int span_of(int length) { return (int)(((uint)length + mask_bits - 1) / mask_bits); }

FUNCTION int mask_index(int tile_row, int point, int word) {
  return tile_row * masks_stride + word * pass_kernel_points + point;
}

// A bit for each of the pass's kernel points from `begin` to `end` that an edge counts for.
FUNCTION uint reached_points(KERNEL_POINT_PARAMETERS, Pass pass, LOCAL const float4* pass_points, int begin,
                             int end, int64 query, float4 edge) {
  if (!is_finite(squared_length(edge))) return 0;
  // The linear influence drops a deformable layer's far neighbours by itself.
  const bool may_drop = offsets && influence != linear_influence;
  if (closest_only || may_drop) {
    const Closest closest = closest_kernel_point(KERNEL_POINT_ARGUMENTS, query, edge);
    if (may_drop && !(closest.squared_distance < extent * extent)) return 0;
    if (closest_only) {
      begin = max(begin, closest.point - pass.first_point);
      end = min(end, closest.point - pass.first_point + 1);
    }
  }
  uint reached = 0;
  for (int point = begin; point < end; ++point) {
    const float4 moved =
        moved_point(KERNEL_POINT_ARGUMENTS, query, pass.first_point + point, pass_points[point]);
    const float squared = squared_length(difference(edge, moved));
    const bool counts = influence != linear_influence || squared * falloff * falloff < 1.0f;
    reached |= (counts ? 1u : 0u) << point;
  }
  return reached;
}

// Sets the masks of this thread's edges, and returns the kernel points that they reach.
FUNCTION uint mask_edges(EDGE_PARAMETERS, KERNEL_POINT_PARAMETERS, Pass pass, LOCAL const float4* pass_points,
                         int tile_rows, LOCAL uint* masks) {
  const int bits = row_starts ? (int)mask_bits : min(width, (int)mask_bits);
  uint any_reached = 0;
  NO_UNROLL for (int index = thread_index(); index < tile_rows * bits; index += block_size) {
    const int tile_row = index / bits;
    const int bit = index - tile_row * bits;
    const int64 row = pass.first_row + tile_row;
    const int length = row_length(TABLE_ARGUMENTS, row);
    const int span = span_of(length);
    uint reached = 0;
    NO_UNROLL for (int slot = bit * span; slot < min((bit + 1) * span, length); ++slot) {
      const int entry = row_entries(TABLE_ARGUMENTS, row)[slot];
      if (!is_row(entry, supports_count)) continue;
      reached |= reached_points(KERNEL_POINT_ARGUMENTS, pass, pass_points, 0, pass.points,
                                row_starts ? entry : row, edge_of(EDGE_ARGUMENTS, row, entry));
    }
    any_reached |= reached;
    NO_UNROLL for (; reached != 0; reached &= reached - 1) {
      atomic_set_bits(masks + mask_index(tile_row, lowest_bit(reached), bit / 32), 1u << bit % 32);
    }
  }
  return any_reached;
}

// The block makes `mask_rows` rows of masks, of which `tile_rows` are in the table. `reached` gets a bit
// for each kernel point that has any.
FUNCTION void build_masks(EDGE_PARAMETERS, KERNEL_POINT_PARAMETERS, Pass pass, int mask_rows, int tile_rows,
                          LOCAL float4* pass_points, LOCAL uint* masks, LOCAL uint* reached) {
  for (int index = thread_index(); index < mask_rows * masks_stride; index += block_size) masks[index] = 0;
  if (thread_index() < pass.points) {
    pass_points[thread_index()] =
        load_point(kernel_points, kernel_points_stride, pass.first_point + thread_index());
  }
  if (thread_index() == 0) reached[0] = 0;
  block_barrier();
  atomic_set_bits(reached,
                  mask_edges(EDGE_ARGUMENTS, KERNEL_POINT_ARGUMENTS, pass, pass_points, tile_rows, masks));
  block_barrier();
}

// The masked slots of a row, in order. It takes one loop for both words and all spans, in which the threads
// of a warp stay together.
typedef struct {
  uint first_word, second_word;
  int slot, end_slot;
} MaskedSlots;

FUNCTION MaskedSlots masked_slots(LOCAL const uint* masks, int tile_row, int point) {
  const MaskedSlots slots = {masks[mask_index(tile_row, point, 0)], masks[mask_index(tile_row, point, 1)], 0,
                             0};
  return slots;
}

FUNCTION bool any_slot_left(MaskedSlots slots) {
  return slots.slot < slots.end_slot || (slots.first_word | slots.second_word) != 0;
}

FUNCTION int next_masked_slot(MaskedSlots* slots, int length) {
  if (slots->slot == slots->end_slot) {
    const int bit =
        slots->first_word != 0 ? lowest_bit(slots->first_word) : 32 + lowest_bit(slots->second_word);
    slots->slot = span_of(length) * bit;
    slots->end_slot = min(slots->slot + span_of(length), length);
    if (slots->first_word == 0) slots->second_word &= slots->second_word - 1;
    slots->first_word &= slots->first_word - 1;
  }
  return slots->slot++;
}

// Whether the edge in a masked slot counts. Its bit may be that of another slot of the span.
FUNCTION bool masked_edge_counts(KERNEL_POINT_PARAMETERS, Pass pass, LOCAL const float4* pass_points,
                                 int point, int length, int64 query, float4 edge) {
  return length <= mask_bits ||
         reached_points(KERNEL_POINT_ARGUMENTS, pass, pass_points, point, point + 1, query, edge) != 0;
}

// One unit of one row's sum for one kernel point. Neighbours are added in the table's order.
FUNCTION void aggregate(int columns, EDGE_PARAMETERS, KERNEL_POINT_PARAMETERS, GLOBAL const float* features,
                        int64 features_stride, Channels channels, Pass pass, LOCAL const float4* pass_points,
                        LOCAL const uint* masks, int tile_row, int point, float4* sums) {
  UNROLL for (int vec = 0; vec < UNIT_FLOAT4S(columns); ++vec) sums[vec] = splat(0.0f);
  MaskedSlots slots = masked_slots(masks, tile_row, point);
  if (!any_slot_left(slots)) return;
  const int64 row = pass.first_row + tile_row;
  const float4 row_point = load_point(queries, queries_stride, row);
  GLOBAL const int* entries = row_entries(TABLE_ARGUMENTS, row);
  const int length = row_length(TABLE_ARGUMENTS, row);
  const int k = pass.first_point + point;
  float4 kernel_point = pass_points[point];
  float modulation = 1.0f;
  if (!row_starts) {
    kernel_point = moved_point(KERNEL_POINT_ARGUMENTS, row, k, kernel_point);
    modulation = modulation_of(KERNEL_POINT_ARGUMENTS, row, k);
  }

  NO_UNROLL while (any_slot_left(slots)) {
    const int entry = entries[next_masked_slot(&slots, length)];
    if (!is_row(entry, supports_count)) continue;
    float4 values[max_unit_float4s];
    load_unit(columns, features + entry * features_stride, channels, values);
    const float4 edge = edge_between(EDGE_ARGUMENTS, row_point, entry);
    if (!masked_edge_counts(KERNEL_POINT_ARGUMENTS, pass, pass_points, point, length,
                            row_starts ? entry : row, edge)) {
      continue;
    }
    if (row_starts && offsets) {
      kernel_point = moved_point(KERNEL_POINT_ARGUMENTS, entry, k, pass_points[point]);
      modulation = modulation_of(KERNEL_POINT_ARGUMENTS, entry, k);
    }
    const float weight =
        modulation * influence_at(squared_length(difference(edge, kernel_point)), influence, falloff);
    UNROLL for (int vec = 0; vec < UNIT_FLOAT4S(columns); ++vec) {
      sums[vec] = multiply_add(weight, values[vec], sums[vec]);
    }
  }
}
