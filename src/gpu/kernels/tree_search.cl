// Searches on the tree, with a thread for each query. A box's key is its distance, then its lowest row, which
// no key inside is below. So even among exact duplicates, a search visits only those that it takes.

// What both kernels are told, which `Tree` fills. A neighbour's key is below `limit`.
#define TREE_PARAMETERS                                                                        \
  BATCH_PARAMETERS(queries), GLOBAL const int *query_order, GLOBAL const int *supports_starts, \
      int supports_count, GLOBAL const float4 *entries, GLOBAL const Box *boxes, int height, uint64 limit
#define TREE_ARGUMENTS \
  BATCH_ARGUMENTS(queries), query_order, supports_starts, supports_count, entries, boxes, height, limit

// A query's way down the tree, to the nearer child first. It needs no stack: each bit of `pending`, from the
// node's own level up, says that the sibling there is still to be visited.
typedef struct {
  float4 query;
  int cloud_begin, cloud_end;
  uint node, pending;
  int begin, end;  // The current leaf's entries in the query's cloud.
} Descent;

FUNCTION Descent start_descent(TREE_PARAMETERS, int64 row) {
  const int cloud = segment_of(queries_starts, queries_clouds, row);
  Descent descent;
  descent.query = load_point(queries, queries_stride, row);
  descent.cloud_begin = cloud_start(supports_starts, queries_clouds, supports_count, cloud);
  descent.cloud_end = cloud_start(supports_starts, queries_clouds, supports_count, cloud + 1);
  // The root is the sibling of node 0.
  descent.node = 0;
  descent.pending = is_finite_point(descent.query) ? 1 : 0;
  descent.begin = 0;
  descent.end = 0;
  return descent;
}

FUNCTION uint64 node_key(const Descent* descent, GLOBAL const Box* boxes, int height, uint node) {
  const int levels = height - 31 + leading_zeros(node);
  const uint begin = ((node << levels) - (1u << height)) * tree_leaf;
  const uint end = begin + ((uint)tree_leaf << levels);
  if (begin >= (uint)descent->cloud_end || end <= (uint)descent->cloud_begin) return ~(uint64)0;
  const Box box = boxes[node];
  return neighbor_key(squared_distance_to(box, descent->query), box.low);
}

// Goes to the next leaf that may hold a key below the limit. False after the last.
FUNCTION bool next_leaf(Descent* descent, GLOBAL const Box* boxes, int height, uint64 limit) {
  while (descent->pending != 0) {
    const int up = lowest_bit(descent->pending);
    descent->node = descent->node >> up ^ 1;
    descent->pending = descent->pending >> up ^ 1;
    uint64 nearer = node_key(descent, boxes, height, descent->node);
    while (nearer < limit && descent->node >> height == 0) {
      const uint64 left = node_key(descent, boxes, height, 2 * descent->node);
      const uint64 right = node_key(descent, boxes, height, 2 * descent->node + 1);
      nearer = min(left, right);
      descent->node = 2 * descent->node + (right < left ? 1 : 0);
      descent->pending = 2 * descent->pending + (max(left, right) < limit ? 1 : 0);
    }
    if (nearer < limit) {
      const int begin = (int)(descent->node - (1u << height)) * tree_leaf;
      descent->begin = max(begin, descent->cloud_begin);
      descent->end = min(begin + tree_leaf, descent->cloud_end);
      return true;
    }
  }
  return false;
}

FUNCTION uint64 entry_key(const Descent* descent, float4 entry) {
  return neighbor_key(squared_length(difference(entry, descent->query)), entry);
}

// A support's `count` neighbours on the curve are near it, so they give a close limit before any descent.
FUNCTION uint64 limit_along_curve(const Descent* descent, GLOBAL const float4* entries, int position,
                                  int count) {
  const int begin = min(max(position - count / 2, descent->cloud_begin), descent->cloud_end - count);
  if (begin < descent->cloud_begin) return ~(uint64)0;
  uint64 highest = 0;
  for (int i = 0; i < count; ++i) highest = max(highest, entry_key(descent, entries[begin + i]));
  return highest + 1;
}

// Puts in `slots` the `room` lowest keys from `lowest_key` on, and returns how many there are.
FUNCTION int select_in_descent(Descent descent, GLOBAL const float4* entries, GLOBAL const Box* boxes,
                               int height, uint64 lowest_key, uint64 limit, int room, LOCAL uint64* slots) {
  int size = 0;
  while (next_leaf(&descent, boxes, height, limit)) {
    for (int position = descent.begin; position < descent.end; ++position) {
      const uint64 key = entry_key(&descent, entries[position]);
      if (key < lowest_key || key >= limit) continue;
      size = offer(slots, size, room, key);
      if (size == room) limit = SLOT(0);
    }
  }
  return size;
}

// Fills a row of the table, or with `offsets` a ragged row, in rounds that each take the next lowest keys.
KERNEL(search_block_size)
void select_in_tree(TREE_PARAMETERS, GLOBAL const int64* offsets, int64 cap, int nearest_first,
                    GLOBAL int* out, int64 out_stride SCRATCH_PARAMETER(uint64, block_slots)) {
  SCRATCH(uint64, block_slots);
  LOCAL uint64* slots = block_slots + thread_index();
  if (item_index() >= queries_count) return;
  const int64 row = query_at(query_order, item_index());
  const Descent start = start_descent(TREE_ARGUMENTS, row);
  int64 next = offsets ? offsets[row] : row * out_stride;
  const int64 end = offsets ? offsets[row + 1] : next + cap;
  if (query_order)
    limit = min(limit, limit_along_curve(&start, entries, (int)item_index(), (int)(end - next)));

  for (uint64 lowest_key = 0; next < end;) {
    const int room = (int)min(end - next, (int64)search_slots);
    const int size = select_in_descent(start, entries, boxes, height, lowest_key, limit, room, slots);
    if (size == room) lowest_key = SLOT(0) + 1;
    if (nearest_first) {
      if (size < room) make_heap(slots, size);
      sort_heap(slots, size);
    }
    for (int slot = 0; slot < size; ++slot) out[next++] = (int)(uint)SLOT(slot);
    if (size < room) break;
  }
  while (next < end) out[next++] = -1;
}

// Counts each query's neighbours, or with `offsets` writes them as they come.
KERNEL(block_size)
void list_in_tree(TREE_PARAMETERS, GLOBAL const int64* offsets, GLOBAL int* out, int64 out_stride) {
  if (item_index() >= queries_count) return;
  const int64 row = query_at(query_order, item_index());
  Descent descent = start_descent(TREE_ARGUMENTS, row);
  int64 next = offsets ? offsets[row] : 0;
  while (next_leaf(&descent, boxes, height, limit)) {
    for (int position = descent.begin; position < descent.end; ++position) {
      const uint64 key = entry_key(&descent, entries[position]);
      if (key >= limit) continue;
      if (offsets) out[next] = (int)(uint)key;
      ++next;
    }
  }
  if (!offsets) out[row * out_stride] = (int)next;
}
