// Radius search on the grid, with a thread for each query. Queries that are the supports themselves are taken
// in the grid's order, so that the threads of a warp read the same candidates however the input is ordered.

// What both kernels are told, which `Grid` fills.
#define SEARCH_PARAMETERS                                                                                 \
  BATCH_PARAMETERS(queries), GLOBAL const int *query_order, GLOBAL const int *supports_starts,            \
      int supports_count, GLOBAL const float4 *entries, GLOBAL const int *bucket_starts, int bucket_bits, \
      float reach, float inverse_cell, float squared_radius
#define SEARCH_ARGUMENTS                                                                          \
  BATCH_ARGUMENTS(queries), query_order, supports_starts, supports_count, entries, bucket_starts, \
      bucket_bits, reach, inverse_cell, squared_radius

FUNCTION int64 query_at(GLOBAL const int* query_order, int64 position) {
  return query_order ? query_order[position] : position;
}

// Orders neighbours by squared distance, then by the row that an entry holds.
FUNCTION uint64 neighbor_key(float squared, float4 entry) {
  return (uint64)float_bits(squared) << 32 | float_bits(entry.w);
}

// A thread's slots in local memory are interleaved with the other threads', which avoids bank conflicts.
#define SLOT(index) slots[(index)*search_slot_stride]

// Puts a value in the vacant place `hole` of a heap whose largest value is first.
FUNCTION void sift_down(LOCAL uint64* slots, int size, int hole, uint64 value) {
  for (int child = 2 * hole + 1; child < size; child = 2 * hole + 1) {
    if (child + 1 < size && SLOT(child + 1) > SLOT(child)) ++child;
    if (SLOT(child) < value) break;
    SLOT(hole) = SLOT(child);
    hole = child;
  }
  SLOT(hole) = value;
}

FUNCTION void make_heap(LOCAL uint64* slots, int size) {
  for (int parent = size / 2 - 1; parent >= 0; --parent) sift_down(slots, size, parent, SLOT(parent));
}

FUNCTION void sort_heap(LOCAL uint64* slots, int size) {
  for (int last = size - 1; last > 0; --last) {
    const uint64 value = SLOT(last);
    SLOT(last) = SLOT(0);
    sift_down(slots, last, 0, value);
  }
}

// Keeps the `room` lowest keys offered, and returns how many are held. They are a heap once they fill the
// room.
FUNCTION int offer(LOCAL uint64* slots, int size, int room, uint64 key) {
  if (size == room) {
    if (key < SLOT(0)) sift_down(slots, room, 0, key);
    return size;
  }
  SLOT(size) = key;
  if (size + 1 == room) make_heap(slots, room);
  return size + 1;
}

// The candidates that a thread loads before it tests any, so that their latencies overlap.
enum { candidate_batch = 4 };

// Puts in `slots` the `room` lowest keys from `lowest_key` on, and returns how many there are.
FUNCTION int select_neighbors(SEARCH_PARAMETERS, int64 row, uint64 lowest_key, int room,
                              LOCAL uint64* slots) {
  const float4 query = load_point(queries, queries_stride, row);
  if (!is_finite_point(query)) return 0;
  const int cloud = segment_of(queries_starts, queries_clouds, row);
  const int first = cloud_start(supports_starts, queries_clouds, supports_count, cloud);
  const int cloud_size = cloud_start(supports_starts, queries_clouds, supports_count, cloud + 1) - first;

  int size = 0;
  Walk walk = start_walk(cloud, query, reach, inverse_cell);
  while (advance_walk(&walk, bucket_starts, bucket_bits)) {
    for (int left = walk.end - walk.begin; left > 0; left -= candidate_batch) {
      float4 batch[candidate_batch];
      UNROLL for (int i = 0; i < candidate_batch; ++i) batch[i] = entries[walk.end - max(left - i, 1)];
      UNROLL for (int i = 0; i < candidate_batch; ++i) {
        const float squared = squared_length(difference(batch[i], query));
        const uint64 key = neighbor_key(squared, batch[i]);
        if (i < left && squared < squared_radius && key >= lowest_key &&
            is_row((int)float_bits(batch[i].w) - first, cloud_size)) {
          size = offer(slots, size, room, key);
        }
      }
    }
  }
  return size;
}

// Each round takes the next lowest keys. The block then writes them together, along the rows of the table.
KERNEL(search_block_size)
void find_neighbors(SEARCH_PARAMETERS, int64 cap, int nearest_first, GLOBAL int* table,
                    int64 table_stride SCRATCH_PARAMETER(uint64, block_slots)) {
  SCRATCH(uint64, block_slots);
  LOCAL uint64* slots = block_slots + thread_index();
  const int64 first_position = block_index() * search_block_size;
  const int block_queries = min(queries_count - (int)first_position, (int)search_block_size);

  uint64 lowest_key = 0;
  int more = thread_index() < block_queries;
  for (int64 filled = 0; filled < cap; filled += search_slots) {
    const int room = cap - filled < search_slots ? (int)(cap - filled) : search_slots;
    int size = 0;
    if (more) {
      size = select_neighbors(SEARCH_ARGUMENTS, query_at(query_order, item_index()), lowest_key, room, slots);
      more = size == room;
      if (more) lowest_key = SLOT(0) + 1;
      if (nearest_first) {
        if (!more) make_heap(slots, size);
        sort_heap(slots, size);
      }
    }
    for (int slot = size; slot < room; ++slot) SLOT(slot) = 0xffffffffu;
    block_barrier();

    for (int index = thread_index(); index < block_queries * room; index += search_block_size) {
      const int query = index / room;
      const int slot = index - query * room;
      table[query_at(query_order, first_position + query) * table_stride + filled + slot] =
          (int)(uint)block_slots[slot * search_slot_stride + query];
    }
    block_barrier();
  }
}

// The grid keeps one of each run of duplicates, and the gap to the next entry's position is the run's length.
KERNEL(block_size)
void count_neighbors(SEARCH_PARAMETERS, GLOBAL const int* positions, GLOBAL int* counts,
                     int64 counts_stride) {
  if (item_index() >= queries_count) return;
  const int64 row = query_at(query_order, item_index());
  const float4 query = load_point(queries, queries_stride, row);
  const int cloud = segment_of(queries_starts, queries_clouds, row);
  const int first = cloud_start(supports_starts, queries_clouds, supports_count, cloud);
  const int end = cloud_start(supports_starts, queries_clouds, supports_count, cloud + 1);

  int count = 0;
  if (is_finite_point(query)) {
    Walk walk = start_walk(cloud, query, reach, inverse_cell);
    while (advance_walk(&walk, bucket_starts, bucket_bits)) {
      for (int candidate = walk.begin; candidate < walk.end; ++candidate) {
        const float4 entry = entries[candidate];
        const int support = (int)float_bits(entry.w);
        if (squared_length(difference(entry, query)) < squared_radius && support >= first && support < end) {
          count += positions[candidate + 1] - positions[candidate];
        }
      }
    }
  }
  counts[row * counts_stride] = count;
}
