// Radius search on the grid, with a thread for each query.

// What both kernels are told, which `Grid` fills.
#define SEARCH_PARAMETERS                                                                          \
  BATCH_PARAMETERS(queries), GLOBAL const int *supports_starts, int supports_count,                \
      GLOBAL const float4 *entries, GLOBAL const int *bucket_starts, int bucket_bits, float reach, \
      float inverse_cell, float squared_radius

// A thread's slots in local memory are interleaved with the other threads', which avoids bank conflicts.
#define SLOT(index) slots[(index)*search_group_size]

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

// A neighbour's key is its squared distance, then its row. Each round takes the next lowest keys.
KERNEL(search_group_size)
void find_neighbors(SEARCH_PARAMETERS, int64 cap, int nearest_first, GLOBAL int* table,
                    int64 table_stride SCRATCH_PARAMETER(uint64, group_slots)) {
  SCRATCH(uint64, group_slots);
  LOCAL uint64* slots = group_slots + thread_index();
  const int64 row = item_index();
  if (row >= queries_count) return;
  const float4 query = load_point(queries, queries_stride, row);
  const int cloud = segment_of(queries_starts, queries_clouds, row);
  const int first = cloud_start(supports_starts, queries_clouds, supports_count, cloud);
  const int cloud_size = cloud_start(supports_starts, queries_clouds, supports_count, cloud + 1) - first;
  GLOBAL int* out = table + row * table_stride;

  int64 filled = 0;
  uint64 lowest_key = 0;
  bool more = is_finite_point(query);
  while (more && filled < cap) {
    const int room = cap - filled < search_slots ? (int)(cap - filled) : search_slots;
    int size = 0;
    Walk walk = start_walk(cloud, query, reach, inverse_cell);
    while (advance_walk(&walk, bucket_starts, bucket_bits)) {
      for (int candidate = walk.begin; candidate < walk.end; ++candidate) {
        const float4 entry = entries[candidate];
        const float squared = squared_length(difference(entry, query));
        const uint64 key = (uint64)float_bits(squared) << 32 | float_bits(entry.w);
        if (squared < squared_radius && key >= lowest_key &&
            is_row((int)float_bits(entry.w) - first, cloud_size)) {
          size = offer(slots, size, room, key);
        }
      }
    }
    more = size == room;
    if (more) lowest_key = SLOT(0) + 1;
    if (nearest_first) {
      if (!more) make_heap(slots, size);
      sort_heap(slots, size);
    }
    for (int slot = 0; slot < size; ++slot) out[filled++] = (int)(uint)SLOT(slot);
  }
  while (filled < cap) out[filled++] = -1;
}

// The grid keeps one of each run of duplicates, and the gap to the next entry's position is the run's length.
KERNEL(group_size)
void count_neighbors(SEARCH_PARAMETERS, GLOBAL const int* positions, GLOBAL int* counts,
                     int64 counts_stride) {
  const int64 row = item_index();
  if (row >= queries_count) return;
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
