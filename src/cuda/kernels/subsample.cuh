#pragma once

// Grid subsampling of one cloud, with the CPU's bits and with its counts on the device.
//
// The points are put in order by a sample sort: some keys become splitters, every key goes to its bucket, and
// each finds its rank there by counting. A radix sort would need to know the keys' width, which depends on
// the cloud's bounds. Keys end in the point's index, so duplicates are spread over buckets like any others.
// Atomics arrive in any order, and no result depends on that order.

#include "cuda/kernels/common.cuh"

namespace kpconv::cuda {
namespace {

enum PointKind : unsigned char { same_cell, new_cell, no_cell };

constexpr unsigned no_cell_x = ~0U;
constexpr int points_per_bucket = 64;

// A cell's number stays a float, which holds any. Adding 0 makes -0 and 0 one.
DEVICE unsigned cell_number(float coordinate, float inverse_cell) {
  const unsigned bits = __float_as_uint(floorf(coordinate * inverse_cell) + 0.0F);
  return bits >> 31 != 0 ? ~bits : bits | 1U << 31;
}

DEVICE CellKey key_of(const SubsampleParams& p, int row) {
  const Point point = point_of(p.points, row);
  if (!point.finite()) return {no_cell_x, 0, 0, static_cast<unsigned>(row)};
  return {cell_number(point.x, p.inverse_cell), cell_number(point.y, p.inverse_cell),
          cell_number(point.z, p.inverse_cell), static_cast<unsigned>(row)};
}

DEVICE bool in_same_cell(const CellKey& a, const CellKey& b) {
  return a.x == b.x && a.y == b.y && a.z == b.z;
}

DEVICE bool precedes(const CellKey& a, const CellKey& b) {
  const auto joined = [](unsigned high, unsigned low) { return std::uint64_t{high} << 32 | low; };
  const std::uint64_t first = joined(a.x, a.y), second = joined(b.x, b.y);
  return first < second || (first == second && joined(a.z, a.index) < joined(b.z, b.index));
}

KPCONV_EVERYWHERE int splitter_count(int points) {
  return points / points_per_bucket < max_splitters ? points / points_per_bucket : max_splitters;
}

// One from each of equal stretches of the rows, and not at equal steps, which a scanner's order may share.
DEVICE CellKey sample_of(const SubsampleParams& p, int count, int sample) {
  const int stretch = count / splitter_count(count);
  unsigned hash = static_cast<unsigned>(sample) * 0x9e3779b1U;
  hash = (hash ^ hash >> 15) * 0x85ebca6bU >> 8;
  return key_of(p, sample * stretch + static_cast<int>(hash % stretch));
}

// Counts the blocks that have sent their keys to the buckets.
constexpr int finished_blocks = max_splitters + 2;

// A block ranks 32 samples, and each of its warps compares them with a part of the others.
__global__ __launch_bounds__(usual_threads) void choose_splitters(const SubsampleParams p) {
  __shared__ CellKey others[usual_threads];
  __shared__ int ranks[32];
  const int count = live(p.points.rows), samples = splitter_count(count),
            thread = static_cast<int>(threadIdx.x);
  for (int64_t i = first_item(); i < samples + 2; i += item_step()) p.bucket_starts[i] = 0;
  for (int64_t i = first_item(); i * cell_tile < count; i += item_step()) p.tile_cells[i] = 0;
  if (first_item() == 0) p.bucket_starts[finished_blocks] = p.starts[0] = *p.cell_count = 0;

  for (int first = 32 * static_cast<int>(blockIdx.x); first < samples;
       first += 32 * static_cast<int>(gridDim.x)) {
    const CellKey own = sample_of(p, count, min(first + lane_index(), samples - 1));
    if (thread < 32) ranks[thread] = 0;
    int rank = 0;
    for (int start = 0; start < samples; start += usual_threads) {
      if (start + thread < samples) others[thread] = sample_of(p, count, start + thread);
      __syncthreads();
      const int end = min(32 * warp_index() + 32, samples - start);
      for (int other = 32 * warp_index(); other < end; ++other) rank += precedes(others[other], own) ? 1 : 0;
      __syncthreads();
    }
    atomicAdd(&ranks[lane_index()], rank);
    __syncthreads();
    if (thread < 32 && first + thread < samples) p.splitters[ranks[thread]] = own;
  }
}

// A bucket ends with its splitter. The block that finishes last turns the buckets' sizes into their starts.
__global__ __launch_bounds__(usual_threads) void choose_buckets(const SubsampleParams p) {
  __shared__ bool is_last;
  const int count = live(p.points.rows), splitters = splitter_count(count);
  for (int64_t row = first_item(); row < count; row += item_step()) {
    const CellKey key = key_of(p, static_cast<int>(row));
    int low = 0;
    for (int high = splitters; low < high;) {
      const int middle = (low + high) / 2;
      if (precedes(p.splitters[middle], key)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    p.buckets[row] = low;
    p.slots[row] = atomicAdd(&p.bucket_starts[low + 1], 1);
  }
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) is_last = atomicAdd(&p.bucket_starts[finished_blocks], 1) + 1U == gridDim.x;
  __syncthreads();
  if (!is_last) return;
  __threadfence();

  const int each = (splitters + 2) / usual_threads + 1;
  const int begin = each * static_cast<int>(threadIdx.x), end = min(begin + each, splitters + 2);
  int own = 0, total = 0;
  for (int i = begin; i < end; ++i) own += __ldcg(&p.bucket_starts[i]);
  int sum = block_scan(own, total) - own;
  for (int i = begin; i < end; ++i) p.bucket_starts[i] = sum += __ldcg(&p.bucket_starts[i]);
}

__global__ __launch_bounds__(usual_threads) void fill_buckets(const SubsampleParams p) {
  const int count = live(p.points.rows);
  for (int64_t row = first_item(); row < count; row += item_step()) {
    const int bucket = p.buckets[row], place = p.bucket_starts[bucket] + p.slots[row];
    p.keys[place] = key_of(p, static_cast<int>(row));
    p.sorted_buckets[place] = bucket;
  }
}

__global__ __launch_bounds__(usual_threads) void rank_in_buckets(const SubsampleParams p) {
  const int count = live(p.points.rows);
  for (int64_t place = first_item(); place < count; place += item_step()) {
    const CellKey own = p.keys[place];
    const int bucket = p.sorted_buckets[place], begin = p.bucket_starts[bucket],
              end = p.bucket_starts[bucket + 1];
    bool follows_in_cell = bucket > 0 && in_same_cell(p.splitters[bucket - 1], own);
    int rank = begin;
    _Pragma("unroll 4") for (int i = begin; i < end; ++i) {
      const CellKey other = p.keys[i];
      const bool before = precedes(other, own);
      rank += before ? 1 : 0;
      follows_in_cell = follows_in_cell || (before && in_same_cell(other, own));
    }
    const PointKind kind = own.x == no_cell_x ? no_cell : follows_in_cell ? same_cell : new_cell;
    p.members[rank] = static_cast<int>(own.index);
    p.kinds[rank] = kind;
    if (kind == new_cell) atomicAdd(&p.tile_cells[rank / cell_tile], 1);
  }
}

__global__ __launch_bounds__(usual_threads) void number_cells(const SubsampleParams p) {
  static_assert(cell_tile == usual_threads);
  const int count = live(p.points.rows);
  int earlier_cells = 0;
  for (int64_t tile = blockIdx.x, counted = 0; tile * cell_tile < count; counted = tile, tile += gridDim.x) {
    int between = 0, total = 0;
    for (int64_t i = counted + threadIdx.x; i < tile; i += usual_threads) between += p.tile_cells[i];
    block_scan(between, total);
    earlier_cells += total;

    const auto place = static_cast<int>(tile * cell_tile + threadIdx.x);
    const unsigned char kind = place < count ? p.kinds[place] : static_cast<unsigned char>(no_cell);
    const int cell = earlier_cells + block_scan(kind == new_cell ? 1 : 0, total) - 1;
    if (place < count && p.cell_of_points != nullptr)
      p.cell_of_points[p.members[place]] = kind == no_cell ? -1 : cell;
    if (kind == new_cell) p.starts[cell] = place;
    if (kind != no_cell && (place + 1 == count || p.kinds[place + 1] == no_cell)) {
      p.starts[cell + 1] = place + 1;
      *p.cell_count = cell + 1;
      if (cell >= p.cell_capacity) atomicOr(p.status, over_capacity);
    }
  }
}

void group_cells(Queue& queue, const SubsampleParams& p) {
  const Rows rows = p.points.rows;
  launch(queue, "choose_splitters", choose_splitters, p, rows, divide_up(splitter_count(rows.capacity), 32));
  launch_over(queue, "choose_buckets", choose_buckets, p, rows);
  launch_over(queue, "fill_buckets", fill_buckets, p, rows);
  launch_over(queue, "rank_in_buckets", rank_in_buckets, p, rows);
  launch_over(queue, "number_cells", number_cells, p, rows);
}

// A thread takes one column of a cell. The sum must be in order, so for a crowded cell the whole warp
// fetches, and passes over differences of zero, as those of a scanner's zero-filled rows.
__global__ __launch_bounds__(usual_threads) void cell_means_kernel(const MeansParams p) {
  constexpr int crowded = 64;
  const int columns = p.out.cols;
  const int64_t count = int64_t{live(p.cells)} * columns;
  const auto value = [&](int member, int column) {
    return static_cast<const float*>(p.values.data)[p.members[member] * p.values.stride + column];
  };
  for (int64_t item = first_item(); item - lane_index() < count; item += item_step()) {
    const int64_t cell = min(item, count - 1) / columns;
    const auto column = static_cast<int>(item % columns);
    const int begin = p.starts[cell], end = item < count ? p.starts[cell + 1] : begin + 1;
    const float first = value(begin, column);
    float sum = 0;
    if (end - begin <= crowded) {
      for (int member = begin + 1; member < end; ++member) sum += value(member, column) - first;
    }
    for (unsigned waiting = __ballot_sync(whole_warp, end - begin > crowded); waiting != 0;
         waiting &= waiting - 1) {
      const int owner = __ffs(static_cast<int>(waiting)) - 1;
      const int its_begin = __shfl_sync(whole_warp, begin, owner),
                its_end = __shfl_sync(whole_warp, end, owner);
      const int its_column = __shfl_sync(whole_warp, column, owner);
      const float its_first = value(its_begin, its_column);
      for (int start = its_begin + 1; start < its_end; start += 128) {
        float terms[4];
        UNROLLED for (int i = 0; i < 4; ++i) {
          const int member = start + 32 * i + lane_index();
          terms[i] = member < its_end ? value(member, its_column) - its_first : 0;
        }
        UNROLLED for (const float own : terms) {
          for (unsigned lanes = __ballot_sync(whole_warp, own != 0); lanes != 0; lanes &= lanes - 1) {
            const float term = __shfl_sync(whole_warp, own, __ffs(static_cast<int>(lanes)) - 1);
            if (lane_index() == owner) sum += term;
          }
        }
      }
    }
    if (item < count)
      static_cast<float*>(p.out.data)[cell * p.out.stride + column] =
          first + __fdiv_rn(sum, static_cast<float>(end - begin));
  }
}

void cell_means(Queue& queue, const MeansParams& p) {
  launch_over(queue, "cell_means", cell_means_kernel, p, p.cells, p.out.cols);
}

}  // namespace
}  // namespace kpconv::cuda
