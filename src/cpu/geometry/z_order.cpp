#include "cpu/geometry/z_order.hpp"

#include "cpu/geometry/sort.hpp"
#include "cpu/tuning.hpp"

namespace kpconv::cpu {
namespace {

constexpr int cells_on_axis = 1 << tuning::z_order_bits;

/// Each number with two zeros between its bits.
constexpr auto spread_bits = [] {
  std::array<uint32_t, cells_on_axis> table{};
  for (int value = 1; value < cells_on_axis; ++value) table[value] = table[value / 2] << 3 | (value & 1);
  return table;
}();

struct Cube {
  std::array<double, 3> low{};
  double cells_per_length = 0;

  uint64_t key_of(const Point& point) const {
    uint64_t key = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const double cell = std::clamp((point[axis] - low[axis]) * cells_per_length, 0.0, cells_on_axis - 1.0);
      key = key << 1 | spread_bits[static_cast<int>(cell)];
    }
    return key;
  }
};

/// Twice as wide as all but the outermost of some samples, so that a stray point does not coarsen the cells.
Cube cube_round(const PointSet& set) {
  std::array<Point, tuning::z_order_samples> samples;
  const int64_t tries = std::min(tuning::z_order_samples, set.size());
  int64_t count = 0;
  for (int64_t i = 0; i < tries; ++i) {
    samples[count] = set.point(set.sample(i, tries));
    count += is_finite(samples[count]) ? 1 : 0;
  }
  if (count == 0) return {};
  Cube cube;
  double side = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const auto ranked = [&](int64_t rank) -> double {
      std::nth_element(samples.begin(), samples.begin() + rank, samples.begin() + count,
                       [axis](const Point& a, const Point& b) { return a[axis] < b[axis]; });
      return samples[rank][axis];
    };
    cube.low[axis] = ranked(count / 64);
    side = std::max(side, ranked(count - 1 - count / 64) - cube.low[axis]);
  }
  for (double& low : cube.low) low -= side / 2;
  cube.cells_per_length = side > 0 ? cells_on_axis / (2 * side) : 0;
  return cube;
}

}  // namespace

Array<int32_t> z_order(const Workspace& work, const PointSet& set) {
  constexpr int index_bits = 31;
  constexpr int key_bits = 3 * tuning::z_order_bits;
  static_assert(index_bits + key_bits <= 64);
  constexpr uint64_t last_key = (uint64_t{1} << key_bits) - 1;

  const Cube cube = cube_round(set);
  auto items = work.allocate<uint64_t>(set.size());
  work.threads.parallel_for(set.size(), tuning::light_grain, [&](Chunk chunk) {
    for (int64_t i = chunk.begin; i < chunk.end; ++i) {
      const Point point = set.point(i);
      items(i) = (is_finite(point) ? std::min(cube.key_of(point), last_key - 1) : last_key) << index_bits | i;
    }
  });
  sort_items(work, items, index_bits, key_bits);

  auto order =
      work.allocate<int32_t>(std::ranges::lower_bound(items, last_key << index_bits) - items.begin());
  work.threads.parallel_for(order.rows(), tuning::light_grain, [&](Chunk chunk) {
    for (int64_t i = chunk.begin; i < chunk.end; ++i) order(i) = static_cast<int32_t>(items(i) & INT32_MAX);
  });
  return order;
}

}  // namespace kpconv::cpu
