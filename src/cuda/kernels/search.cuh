#pragma once

// Radius search in a hashed grid, with no sort. Atomics decide where a bucket lies and the order within it.
// Neighbours are ranked by distance and then by index, so no result depends on either.

#include "cuda/kernels/common.cuh"

namespace kpconv::cuda {
namespace {

using Key = unsigned long long;

struct Cell {
  unsigned x, y, z;
};

// In double, so that rounding parts no neighbours by two cells. Far out, floats that differ are no
// neighbours, so their bits serve as a cell's number.
DEVICE unsigned grid_number(float coordinate, double inverse_cell) {
  const double scaled = coordinate * inverse_cell;
  return fabs(scaled) < 1 << 30 ? static_cast<unsigned>(__double2int_rd(scaled))
                                : __float_as_uint(coordinate);
}

DEVICE Cell cell_of(const GridParams& grid, Point point) {
  return {grid_number(point.x, grid.inverse_cell), grid_number(point.y, grid.inverse_cell),
          grid_number(point.z, grid.inverse_cell)};
}

DEVICE int cloud_of(Clouds clouds, int64_t row) {
  int low = 0;
  for (int high = clouds.count - 1; low < high;) {
    const int middle = (low + high + 1) / 2;
    if (clouds.starts[middle] <= row) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

DEVICE unsigned bucket_mask(const GridParams& grid) {
  return static_cast<unsigned>(grid_buckets(live(grid.supports.rows))) - 1;
}

// The low bits tell a cell's place in a cube of 64, so no two of a query's 27 cells share a bucket.
DEVICE unsigned bucket_of(Cell cell, int cloud, unsigned mask) {
  unsigned hash = (cell.x >> 2) * 0x9e3779b1U + (cell.y >> 2) * 0x85ebca77U + (cell.z >> 2) * 0xc2b2ae3dU +
                  static_cast<unsigned>(cloud) * 0x27d4eb2fU;
  hash = (hash ^ hash >> 15) * 0x2c1b3c6dU;
  return ((hash ^ hash >> 13) << 6 | (cell.z & 3) << 4 | (cell.x & 3) << 2 | (cell.y & 3)) & mask;
}

// Calls `visit(row, point, bucket)` for whole warps. The bucket is -1 for a row that is absent or not finite.
template <class Visit>
DEVICE void for_each_support(const GridParams& p, const Visit& visit) {
  const int count = live(p.supports.rows);
  const unsigned mask = bucket_mask(p);
  for (int64_t row = first_item(); row - lane_index() < count; row += item_step()) {
    const Point point = row < count ? point_of(p.supports, row) : Point{NAN, 0, 0};
    visit(
        row, point,
        point.finite() ? static_cast<int>(bucket_of(cell_of(p, point), cloud_of(p.clouds, row), mask)) : -1);
  }
}

__global__ __launch_bounds__(usual_threads) void count_in_buckets(const GridParams p) {
  const unsigned mask = bucket_mask(p);
  for (int64_t bucket = first_item(); bucket <= mask; bucket += item_step()) p.buckets[bucket] = {0, 0};
  if (first_item() == 0) *p.cursor = 0;
  for_each_support(p, [&](int64_t row, Point /*point*/, int bucket) {
    if (bucket >= 0) p.slots[row] = atomicAdd(&p.counts[bucket], 1);
  });
}

// The point that came first in each bucket takes room for all of them.
__global__ __launch_bounds__(usual_threads) void place_buckets(const GridParams p) {
  for_each_support(p, [&](int64_t row, Point /*point*/, int bucket) {
    const int size = bucket >= 0 && p.slots[row] == 0 ? p.counts[bucket] : 0, end = warp_scan(size);
    const int start = __shfl_sync(whole_warp, lane_index() == 31 ? atomicAdd(p.cursor, end) : 0, 31);
    if (size == 0) return;
    p.buckets[bucket] = {start + end - size, size};
    p.counts[bucket] = 0;
  });
}

__global__ __launch_bounds__(usual_threads) void fill_grid(const GridParams p) {
  for_each_support(p, [&](int64_t row, Point point, int bucket) {
    if (bucket >= 0)
      p.entries[p.buckets[bucket].start + p.slots[row]] = {point.x, point.y, point.z, static_cast<int>(row)};
  });
}

void build_grid(Queue& queue, const GridParams& p) {
  launch_over(queue, "count_in_buckets", count_in_buckets, p, p.supports.rows);
  launch_over(queue, "place_buckets", place_buckets, p, p.supports.rows);
  launch_over(queue, "fill_grid", fill_grid, p, p.supports.rows);
}

// The squared distance above the index.
DEVICE Key key_from(float x, float y, float z, int index) {
  return Key{__float_as_uint((x * x + y * y) + z * z)} << 32 | static_cast<unsigned>(index);
}

// A warp's `width` lowest keys below a bound, which falls as they come.
class Selection {
 public:
  DEVICE Selection(int width, Key first_bound) : bound(first_bound), width_(width) {
    __shared__ __align__(16) Key lists[usual_threads / 32][room + max_search_width];
    list_ = lists[warp_index()];
  }

  // One key from each lane.
  DEVICE void offer(Key key) {
    const unsigned near = __ballot_sync(whole_warp, key < bound);
    if (key < bound) list_[length_ + __popc(near & ((1U << lane_index()) - 1))] = key;
    length_ += __popc(near);
    if (length_ > room - 36) shorten();
  }

  // Keeps only the lowest, of which there must be `width`.
  DEVICE void shorten() {
    Key* const kept = list_ + room;
    for_each_ranked([&](int rank, Key key) { kept[rank] = key; });
    for (int i = lane_index(); i < width_; i += 32) list_[i] = kept[i];
    length_ = width_;
    bound = kept[width_ - 1];
  }

  // Calls `place(rank, key)` for the lowest.
  template <class Place>
  DEVICE void for_each_ranked(const Place& place) {
    if (lane_index() < 3) list_[length_ + lane_index()] = ~Key{0};
    __syncwarp();
    for (int own = lane_index(); own < length_; own += 32) {
      const Key key = list_[own];
      int rank = 0;
      for (int i = 0; i < length_; i += 4) {
        const ulonglong2 a = vector_at<ulonglong2>(list_ + i), b = vector_at<ulonglong2>(list_ + i + 2);
        rank += (a.x < key) + (a.y < key) + (b.x < key) + (b.y < key);
      }
      if (rank < width_) place(rank, key);
    }
    __syncwarp();
  }

  // Nearest first, and then padding.
  DEVICE void write_row(int* out) {
    for_each_ranked([&](int rank, Key key) { out[rank] = static_cast<int>(key); });
    for (int slot = length_ + lane_index(); slot < width_; slot += 32) out[slot] = -1;
  }

  DEVICE int length() const { return length_; }

  Key bound;

 private:
  static constexpr int room = 132;  // For 96 keys, a warp's more, and three that fill up a last four.
  Key* list_;
  int width_;
  int length_ = 0;
};

// A row holds at most `width` points of one position, the lowest. Dropping the others from a crowded bucket
// keeps a search among duplicates from taking quadratic time. Each warp takes the buckets of its lanes in
// turn.
__global__ __launch_bounds__(usual_threads) void drop_duplicates_kernel(const SearchParams p) {
  constexpr int crowded = 4 * max_search_width;
  const GridParams& grid = p.grid;
  for (int64_t own = first_item(); own <= bucket_mask(grid); own += item_step()) {
    unsigned waiting = __ballot_sync(whole_warp, grid.buckets[own].size > crowded);
    for (; waiting != 0; waiting &= waiting - 1) {
      GridBucket& bucket = grid.buckets[own - lane_index() + __ffs(static_cast<int>(waiting)) - 1];
      GridEntry* const entries = grid.entries + bucket.start;
      int size = bucket.size;
      // It gives up on positions that are not common, and so tries few.
      for (int turn = 1, misses = 0; size > crowded && misses < 8; ++turn) {
        const GridEntry pivot = entries[static_cast<unsigned>(turn) * 0x9e3779b1U % size];
        const int cloud = cloud_of(grid.clouds, pivot.index);
        const auto is_copy = [&](const GridEntry& entry) {
          return entry.x == pivot.x && entry.y == pivot.y && entry.z == pivot.z &&
                 cloud_of(grid.clouds, entry.index) == cloud;
        };
        Selection lowest(p.width, ~Key{0});
        for (int i = lane_index(); i - lane_index() < size; i += 32)
          lowest.offer(i < size && is_copy(entries[i]) ? entries[i].index : ~Key{0});
        if (lowest.length() >= p.width) lowest.shorten();
        int kept = 0;
        for (int i = lane_index(); i - lane_index() < size; i += 32) {
          const GridEntry entry = i < size ? entries[i] : pivot;
          const bool stays = i < size && !(is_copy(entry) && static_cast<Key>(entry.index) > lowest.bound);
          const unsigned staying = __ballot_sync(whole_warp, stays);
          __syncwarp();
          if (stays) entries[kept + __popc(staying & ((1U << lane_index()) - 1))] = entry;
          kept += __popc(staying);
        }
        __syncwarp();
        misses += size - kept < size / 64 ? 1 : 0;
        size = kept;
      }
      if (lane_index() == 0) bucket.size = size;
    }
  }
}

void drop_duplicates(Queue& queue, const SearchParams& p) {
  const Rows rows = p.grid.supports.rows;
  launch(queue, "drop_duplicates", drop_duplicates_kernel, p, rows,
         grid_buckets(rows.capacity) / usual_threads);
}

// A query, and the supports that it may have.
struct Query {
  DEVICE Query(const SearchParams& p, int64_t row)
      : point(point_of(p.queries, row)), cell(cell_of(p.grid, point)), cloud(cloud_of(p.clouds, row)) {
    if (p.clouds.starts == nullptr) return;
    first_support = p.grid.clouds.starts[cloud];
    supports = p.grid.clouds.starts[cloud + 1] - first_support;
  }

  // One of its 27 cells.
  DEVICE GridBucket bucket(const GridParams& grid, unsigned mask, unsigned which) const {
    if (!point.finite()) return {0, 0};
    return grid.buckets[bucket_of(
        {cell.x + which / 3 % 3 - 1, cell.y + which % 3 - 1, cell.z + which / 9 - 1}, cloud, mask)];
  }

  DEVICE Key key_of(const GridEntry& entry) const {
    if (!is_row(entry.index - first_support, supports)) return ~Key{0};
    return key_from(entry.x - point.x, entry.y - point.y, entry.z - point.z, entry.index);
  }

  Point point;
  Cell cell;
  int cloud;
  int first_support = 0;
  int supports = INT32_MAX;
};

DEVICE Key radius_bound(const SearchParams& p) { return Key{__float_as_uint(p.squared_radius)} << 32; }

// A warp takes a query, and tests 32 candidates at a time.
__global__ __launch_bounds__(usual_threads, 4) void find_neighbors_kernel(const SearchParams p) {
  const int count = live(p.queries.rows), lane = lane_index();
  const unsigned mask = bucket_mask(p.grid);
  for (int64_t row = first_item() / 32; row < count; row += item_step() / 32) {
    const Query query(p, row);
    const GridBucket bucket = lane < 27 ? query.bucket(p.grid, mask, lane) : GridBucket{0, 0};
    const int end = warp_scan(bucket.size), candidates = __shfl_sync(whole_warp, end, 31);
    const int shift = bucket.start - (end - bucket.size);

    Selection nearest(p.width, radius_bound(p));
    for (int candidate = lane; candidate - lane < candidates; candidate += 32) {
      int owner = 0;
      UNROLLED for (int step = 16; step > 0; step /= 2) owner +=
          __shfl_sync(whole_warp, end, owner + step - 1) <= candidate ? step : 0;
      const int place = candidate + __shfl_sync(whole_warp, shift, owner);
      nearest.offer(candidate < candidates ? query.key_of(p.grid.entries[place]) : ~Key{0});
    }
    nearest.write_row(p.table + row * p.stride);
  }
}

// For the nearest alone, as in upsampling, a thread takes a query.
__global__ __launch_bounds__(usual_threads, 4) void find_nearest_kernel(const SearchParams p) {
  const int count = live(p.queries.rows);
  const unsigned mask = bucket_mask(p.grid);
  for (int64_t row = first_item(); row < count; row += item_step()) {
    const Query query(p, row);
    Key best = radius_bound(p);
    _Pragma("unroll 3") for (unsigned which = 0; which < 27; ++which) {
      const GridBucket bucket = query.bucket(p.grid, mask, which);
      for (int i = 0; i < bucket.size; ++i) best = min(best, query.key_of(p.grid.entries[bucket.start + i]));
    }
    p.table[row * p.stride] = best < radius_bound(p) ? static_cast<int>(best) : -1;
  }
}

void search(Queue& queue, const SearchParams& p) {
  if (p.width == 1) return launch_over(queue, "find_nearest", find_nearest_kernel, p, p.queries.rows);
  launch_over(queue, "find_neighbors", find_neighbors_kernel, p, p.queries.rows, 32);
}

}  // namespace
}  // namespace kpconv::cuda
