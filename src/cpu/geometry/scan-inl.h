/// Nearest neighbours by comparing a few queries with every support, which needs no structure.

#if defined(KPCONV_CPU_GEOMETRY_SCAN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_GEOMETRY_SCAN_INL_H
#undef KPCONV_CPU_GEOMETRY_SCAN_INL_H
#else
#define KPCONV_CPU_GEOMETRY_SCAN_INL_H
#endif

#include <algorithm>
#include <numeric>

#include "cpu/geometry/cells-inl.h"
#include "cpu/geometry/distances-inl.h"
#include "cpu/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

/// Collects keys, and drops all but the lowest whenever its room is full.
struct LowestKeys {
  uint64_t* keys = nullptr;
  int64_t count = 0;
  int64_t size = 0;
  uint64_t limit = neighbor_key(INFINITY, -1);

  void trim() {
    std::nth_element(keys, keys + count - 1, keys + size);
    size = count;
    limit = keys[count - 1];
  }

  HWY_INLINE void offer(uint64_t key) {
    keys[size] = key;
    size += key < limit ? 1 : 0;
    if (size == scan_room(count)) trim();
  }
};

/// Supports with an array for each axis. Those that are not finite or past the end fail every comparison.
struct ScanBlock {
  HWY_ALIGN float axes[3][tuning::scan_block];
  int64_t first;
  int64_t size;

  HWY_INLINE ScanBlock(const PointSet& supports, int64_t index)
      : first(index * tuning::scan_block), size(std::min(tuning::scan_block, supports.size() - first)) {
    for (int64_t i = 0; i < size; i += lanes) {
      Floats x, y, z;
      load_points(floats, supports.points, first + i, x, y, z);
      hn::Store(hn::Add(x, poison_of(x, y, z)), floats, axes[0] + i);
      hn::Store(y, floats, axes[1] + i);
      hn::Store(z, floats, axes[2] + i);
    }
  }

  HWY_INLINE void offer_to(const Query& query, const PointSet& supports, LowestKeys& lowest) const {
    Floats limit = hn::Set(floats, squared_distance_of(lowest.limit));
    for (int64_t i = 0; i < size; i += lanes) {
      const Floats distances = query.squared_distances(
          hn::Load(floats, axes[0] + i), hn::Load(floats, axes[1] + i), hn::Load(floats, axes[2] + i));
      const auto near = hn::Le(distances, limit);
      if (HWY_LIKELY(hn::AllFalse(floats, near))) continue;
      HWY_ALIGN float values[lanes];
      hn::Store(distances, floats, values);
      for (uint32_t bits = bits_of(near); bits != 0; bits &= bits - 1) {
        const int lane = std::countr_zero(bits);
        lowest.offer(neighbor_key(values[lane], supports.id(first + i + lane)));
      }
      limit = hn::Set(floats, squared_distance_of(lowest.limit));
    }
  }
};

inline void scan(std::span<const Point> queries, const PointSet& supports, int64_t count,
                 View<uint64_t> keys) {
  LowestKeys lowest[tuning::scan_queries];
  for (int64_t q = 0; q < std::ssize(queries); ++q) lowest[q] = {keys.row(q), count};

  // In their own order, sorted supports would keep coming nearer, and each would be a hit.
  const int64_t blocks = divide_up(supports.size(), tuning::scan_block);
  int64_t step = blocks * 5 / 13;
  while (std::gcd(step, blocks) != 1) ++step;
  for (int64_t turn = 0; turn < blocks; ++turn) {
    const ScanBlock block(supports, turn * step % blocks);
    for (int64_t q = 0; q < std::ssize(queries); ++q) block.offer_to(Query(queries[q]), supports, lowest[q]);
  }
  for (int64_t q = 0; q < std::ssize(queries); ++q) {
    lowest[q].trim();
    std::sort(keys.row(q), keys.row(q) + count);
  }
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
