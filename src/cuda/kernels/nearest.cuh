#pragma once

// The k nearest neighbours, in the tree of gpu/kernels/tree.cl, with a warp for each query. The warp goes
// down five levels at a step, where each lane has a box, and ends at a node of 32 points, where each lane has
// a point.

#include "cuda/kernels/search.cuh"

namespace kpconv::cuda {
namespace {

constexpr int levels_per_step = 5, max_steps = 6;

DEVICE Key warp_min(Key key) {
  UNROLLED for (int step = 1; step < 32; step *= 2) key =
      min(key, __shfl_sync(whole_warp, key, lane_index() ^ step));
  return key;
}

DEVICE float outside_by(float value, float low, float high) {
  return fmaxf(fmaxf(low - value, value - high), 0.0F);
}

struct TreeQuery {
  // No point in the node has a lower key.
  DEVICE Key node_key(const NearestParams& p, unsigned node) const {
    const int below = p.height - 31 + __clz(static_cast<int>(node));
    const int64_t first = ((int64_t{node} << below) - (int64_t{1} << p.height)) * tree_leaf_points;
    if (first >= end || first + (int64_t{tree_leaf_points} << below) <= begin) return ~Key{0};
    const GridEntry low = p.boxes[2 * int64_t{node}], high = p.boxes[2 * int64_t{node} + 1];
    return key_from(outside_by(point.x, low.x, high.x), outside_by(point.y, low.y, high.y),
                    outside_by(point.z, low.z, high.z), low.index);
  }

  DEVICE Key entry_key(const NearestParams& p, int64_t place) const {
    if (place < begin || place >= end) return ~Key{0};
    const GridEntry entry = p.entries[place];
    return key_from(entry.x - point.x, entry.y - point.y, entry.z - point.z, entry.index);
  }

  Point point;
  int begin, end;  // The entries of its cloud.
};

__global__ __launch_bounds__(usual_threads, 4) void select_nearest_kernel(const NearestParams p) {
  // For each step, the keys of the boxes that are still to be visited.
  __shared__ Key waiting[max_steps][usual_threads];
  const int lane = lane_index(), depth = max(p.height - 2, 0);
  const int last_step = max(depth - 1, 0) / levels_per_step,
            first_levels = depth - last_step * levels_per_step;
  for (int64_t item = first_item() / 32; item < p.queries.rows.capacity; item += item_step() / 32) {
    const int64_t row = p.order != nullptr ? p.order[item] : item;
    const int cloud = cloud_of(p.clouds, row);
    TreeQuery query{point_of(p.queries, row), 0, p.supports};
    if (p.support_starts != nullptr)
      query = {query.point, p.support_starts[cloud], p.support_starts[cloud + 1]};

    Selection nearest(p.width, p.limit);
    unsigned node = 1;
    int step = query.point.finite() ? 0 : -1;
    for (bool is_new = true; step >= 0;) {
      const int levels = step == 0 ? first_levels : levels_per_step;
      Key& own = waiting[step][threadIdx.x];
      if (is_new) own = lane >> levels == 0 ? query.node_key(p, node << levels | lane) : ~Key{0};
      const Key best = warp_min(own);
      is_new = false;
      if (best >= nearest.bound) {
        --step;
        node >>= step == 0 ? first_levels : levels_per_step;
        continue;
      }
      const int chosen = __ffs(static_cast<int>(__ballot_sync(whole_warp, own == best))) - 1;
      if (lane == chosen) own = ~Key{0};
      const unsigned child = node << levels | chosen;
      if (step < last_step) {
        node = child;
        ++step;
        is_new = true;
        continue;
      }
      const int before = nearest.length();
      nearest.offer(query.entry_key(p, 32 * int64_t{child - (1U << depth)} + lane));
      if (nearest.length() > before && nearest.length() >= p.width) nearest.shorten();
    }
    nearest.write_row(p.table + row * p.stride);
  }
}

void select_nearest(Queue& queue, const NearestParams& p) {
  static_assert(4 * tree_leaf_points == 32);
  launch_over(queue, "select_nearest", select_nearest_kernel, p, p.queries.rows, 32);
}

}  // namespace
}  // namespace kpconv::cuda
