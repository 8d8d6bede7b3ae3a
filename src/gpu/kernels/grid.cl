// The search grid: supports sorted into 2^bucket_bits buckets by cell. Its size follows from the number of
// points alone, so outliers cost nothing and the host needs no bounds. Cells that share a bucket only add
// candidates, which the distance and the range of the cloud's rows reject.

FUNCTION uint mix_hash(uint hash, uint value) {
  hash = (hash ^ value) * 0x9e3779b1u;
  return hash ^ (hash >> 15);
}

FUNCTION uint ring_size(int bucket_bits) { return 1u << (bucket_bits - 2 * grid_window_bits); }

// The low bits of x and y pick a ring of buckets, round which z runs from a hashed place. So a query never
// meets a bucket twice, and cells above each other are adjacent in memory.
FUNCTION uint bucket_of(Cell cell, int bucket_bits) {
  const uint window = 1u << grid_window_bits;
  const uint x = (uint)cell.x;
  const uint y = (uint)cell.y;
  const uint place =
      mix_hash(mix_hash(mix_hash(1u, (uint)cell.cloud), x / window), y / window) + (uint)cell.z;
  return (x % window * window + y % window) * ring_size(bucket_bits) + (place & (ring_size(bucket_bits) - 1));
}

// All supports that are not finite are one point, which fails every test of distance.
FUNCTION float4 load_support(GLOBAL const float* supports, int64 stride, int64 row) {
  const float4 point = load_point(supports, stride, row);
  return is_finite_point(point) ? point : splat(INFINITY);
}

// Below the bucket, a key has `spot_bits` of a hash of the coordinates, which brings duplicates together.
KERNEL(block_size)
void grid_keys(BATCH_PARAMETERS(supports), float inverse_cell, int bucket_bits, int spot_bits,
               GLOBAL uint* keys, GLOBAL int* order) {
  const int64 row = item_index();
  if (row >= supports_count) return;
  const float4 point = load_support(supports, supports_stride, row);
  const Cell cell = cell_at(segment_of(supports_starts, supports_clouds, row), point, inverse_cell);
  const uint spot =
      mix_hash(mix_hash(mix_hash(1u, float_bits(point.x)), float_bits(point.y)), float_bits(point.z));
  keys[row] = bucket_of(cell, bucket_bits) << spot_bits | spot >> (32 - spot_bits);
  order[row] = (int)row;
}

// Whether the `cap` supports before this one are at the same place in the same cloud. They have lower rows,
// so no query can choose it.
FUNCTION bool is_shadowed(BATCH_PARAMETERS(supports), GLOBAL const uint* keys, GLOBAL const int* order,
                          int64 position, int64 cap) {
  if (position < cap || keys[position - cap] != keys[position]) return false;
  const int row = order[position];
  if (segment_of(supports_starts, supports_clouds, order[position - cap]) !=
      segment_of(supports_starts, supports_clouds, row)) {
    return false;
  }
  const float4 point = load_support(supports, supports_stride, row);
  for (int64 before = position - cap; before < position; ++before) {
    const float4 other = load_support(supports, supports_stride, order[before]);
    if (other.x != point.x || other.y != point.y || other.z != point.z) return false;
  }
  return true;
}

// Flags the supports to keep, and the position past the end.
KERNEL(block_size)
void grid_keep(BATCH_PARAMETERS(supports), GLOBAL const uint* keys, GLOBAL const int* order, int64 cap,
               GLOBAL int* ranks) {
  const int64 position = item_index();
  if (position > supports_count) return;
  const bool kept =
      position == supports_count || !is_shadowed(BATCH_ARGUMENTS(supports), keys, order, position, cap);
  ranks[position] = kept ? 1 : 0;
}

// Writes the kept supports with their rows in `w`, and optionally the positions that they had.
FUNCTION void fill_entry(GLOBAL const float* supports, int64 supports_stride, int count,
                         GLOBAL const int* order, GLOBAL const int* ranks, GLOBAL float4* entries,
                         GLOBAL int* positions) {
  const int64 position = item_index();
  if (position > count) return;
  const int rank = ranks[position];
  if (position < count) {
    if (ranks[position + 1] == rank) return;
    float4 entry = load_support(supports, supports_stride, order[position]);
    entry.w = bits_float((uint)order[position]);
    entries[rank] = entry;
  }
  if (positions) positions[rank] = (int)position;
}

FUNCTION void find_bucket_start(GLOBAL const uint* keys, GLOBAL const int* ranks, int count, int bucket_bits,
                                int spot_bits, GLOBAL int* bucket_starts) {
  const int64 bucket = item_index();
  if (bucket > (1 << bucket_bits)) return;
  int low = 0;
  int high = count;
  while (low < high) {
    const int middle = low + (high - low) / 2;
    if ((keys[middle] >> spot_bits) < bucket) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  bucket_starts[bucket] = ranks[low];
}

// A thread for each support and each bucket, and for the one past the end of both.
KERNEL(block_size)
void grid_fill(GLOBAL const float* supports, int64 supports_stride, int count, GLOBAL const uint* keys,
               GLOBAL const int* order, GLOBAL const int* ranks, int bucket_bits, int spot_bits,
               GLOBAL float4* entries, GLOBAL int* positions, GLOBAL int* bucket_starts) {
  fill_entry(supports, supports_stride, count, order, ranks, entries, positions);
  find_bucket_start(keys, ranks, count, bucket_bits, spot_bits, bucket_starts);
}

// A query's way through the cells round it. Entries `begin` to `end` are the current candidates.
typedef struct {
  Cell low, high, next;
  int begin, end;
} Walk;

// A neighbour lies strictly within `reach` on each axis, and both rounding and `cell_number` keep order, so
// the cells of the two corners enclose its cell at any magnitude. A cell is `reach` wide, so there are three
// to a side, or up to seven where floats are about as coarse as cells.
FUNCTION Walk start_walk(int cloud, float4 query, float reach, float inverse_cell) {
  Walk walk;
  walk.low = cell_at(cloud, difference(query, splat(reach)), inverse_cell);
  walk.high = cell_at(cloud, difference(query, splat(-reach)), inverse_cell);
  walk.next = walk.low;
  walk.begin = 0;
  walk.end = 0;
  return walk;
}

// Takes the next run of cells along z. False after the last.
FUNCTION bool advance_walk(Walk* walk, GLOBAL const int* bucket_starts, int bucket_bits) {
  if (walk->next.x > walk->high.x) return false;
  const uint bucket = bucket_of(walk->next, bucket_bits);
  const int before_wrap = (int)(ring_size(bucket_bits) - (bucket & (ring_size(bucket_bits) - 1)));
  const int cells = min(walk->high.z - walk->next.z + 1, before_wrap);
  walk->begin = bucket_starts[bucket];
  walk->end = bucket_starts[bucket + cells];
  walk->next.z += cells;
  if (walk->next.z > walk->high.z) {
    walk->next.z = walk->low.z;
    if (++walk->next.y > walk->high.y) {
      walk->next.y = walk->low.y;
      ++walk->next.x;
    }
  }
  return true;
}
