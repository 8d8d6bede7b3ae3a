#include "gpu/operators/search.hpp"

#include <algorithm>

#include "core/views.hpp"
#include "gpu/operators/selection.hpp"

namespace kpconv::gpu {
namespace {

// A ring along z must hold a window of cells, and a key has room for a few bits below the bucket.
constexpr int min_bucket_bits = 3 * grid_window_bits;
constexpr int max_bucket_bits = 27;
constexpr int min_spot_bits = 32 - max_bucket_bits;

// A wider cell than the radius is always right, and one this wide has a finite inverse. A step of the longest
// reach has an infinite square, so no neighbour lies beyond it.
constexpr float shortest_reach = 1e-18F;
constexpr float longest_reach = 2e19F;

// For a row with a few hundred candidates.
constexpr int64_t instructions_per_round = 16384;

}  // namespace

struct GpuSearch::Grid {
  DeviceBatch queries;
  DeviceBatch supports;
  float squared_radius = 0;
  float reach = 0;
  int bucket_bits = 0;
  Array<float> entries;
  Array<int32_t> bucket_starts;
  Array<int32_t> positions;
  Array<int32_t> query_order;  ///< Empty unless the queries are the supports.

  /// The kernels' SEARCH_PARAMETERS.
  auto arguments() const {
    return std::tuple(queries.arguments(), query_order.data(), supports.starts.data(),
                      row_count(supports.points), entries.data(), bucket_starts.data(), bucket_bits, reach,
                      1 / reach, squared_radius);
  }
};

GpuSearch::Grid GpuSearch::build_grid(const Search& search, int64_t cap, bool with_positions) {
  const int64_t count = search.supports.points.rows;
  const int bucket_bits = std::clamp(bits_for(count), min_bucket_bits, max_bucket_bits);
  // Sorts take whole bytes of a key at no extra cost.
  const int key_bits = static_cast<int>(round_up(bucket_bits + min_spot_bits, 8));
  const int spot_bits = key_bits - bucket_bits;
  Grid grid{.queries = upload_starts(search.queries),
            .supports = upload_starts(search.supports),
            .squared_radius = search.radius * search.radius,
            .reach = std::clamp(search.radius, shortest_reach, longest_reach),
            .bucket_bits = bucket_bits,
            .entries = allocate<float>(count, 4),
            .bucket_starts = allocate<int32_t>((int64_t{1} << bucket_bits) + 1),
            .positions = allocate<int32_t>(with_positions ? count + 1 : 0)};

  auto keys = allocate<uint32_t>(count);
  auto order = allocate<int32_t>(count);
  launch(Kernel::grid_keys, covering(count), grid.supports.arguments(), 1 / grid.reach, bucket_bits,
         spot_bits, keys, order);
  if (count > 0) runtime().sort_pairs(keys, order, key_bits);

  auto ranks = allocate<int32_t>(count + 1);
  launch(Kernel::grid_keep, covering(count + 1), grid.supports.arguments(), keys, order, cap, ranks);
  runtime().exclusive_sum(ranks);
  launch(Kernel::grid_fill, covering(std::max(count + 1, grid.bucket_starts.size())), grid.supports.points,
         static_cast<int>(count), keys, order, ranks, bucket_bits, spot_bits, grid.entries, grid.positions,
         grid.bucket_starts);
  if (same_view(search.queries.points, search.supports.points)) grid.query_order = std::move(order);
  return grid;
}

void GpuSearch::find_neighbors(const FindNeighborsArgs& args) {
  const auto& table = args.table;
  if (table.rows == 0) return;
  const Grid grid = build_grid(args.search, table.cols, false);
  launch(Kernel::find_neighbors, selecting(table.rows, table.cols, instructions_per_round), grid.arguments(),
         table.cols, int{args.order == RowOrder::nearest_first}, table);
}

void GpuSearch::count_neighbors(const CountNeighborsArgs& args) {
  if (args.counts.rows == 0) return;
  const Grid grid = build_grid(args.search, 1, true);
  launch(Kernel::count_neighbors, covering(args.counts.rows), grid.arguments(), grid.positions, args.counts);
}

void GpuSearch::find_nearest(const FindNearestArgs& args) {
  find_nearest_in_tree(*this, args, own_tree_search_);
}

std::shared_ptr<PointIndex> GpuSearch::index_points(const IndexPointsArgs& args) {
  return build_tree(*this, args.supports, own_tree_search_);
}

}  // namespace kpconv::gpu
