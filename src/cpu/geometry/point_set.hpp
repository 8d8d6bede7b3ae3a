#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "cpu/workspace.hpp"

namespace kpconv::cpu {

using Point = std::array<float, 3>;

inline bool is_finite(const Point& point) {
  return std::isfinite(point[0]) && std::isfinite(point[1]) && std::isfinite(point[2]);
}

/// Its high bits are the best.
inline uint32_t hash_of(const Point& point) {
  uint32_t hash = 0;
  for (const float coordinate : point) {
    hash = (hash ^ hash >> 15 ^ std::bit_cast<uint32_t>(coordinate)) * 0x9E3779B1U;
  }
  return hash;
}

/// Points of one cloud, and what the caller calls them: `ids[i]`, or without ids `first_id + i`.
struct PointSet {
  View<const float> points;
  int64_t first_id = 0;
  const int32_t* ids = nullptr;

  int64_t size() const { return points.rows; }
  Point point(int64_t i) const { return {points(i, 0), points(i, 1), points(i, 2)}; }
  int32_t id(int64_t i) const { return ids != nullptr ? ids[i] : static_cast<int32_t>(first_id + i); }

  PointSet slice(int64_t begin, int64_t end) const {
    return {rows_of(points, begin, end), first_id + begin, ids != nullptr ? ids + begin : nullptr};
  }

  /// The index of one of `count` samples. Their steps are uneven, so that no period in the order matters.
  int64_t sample(int64_t which, int64_t count) const {
    return (which * size() + (which * 0x9E3779B1 >> 8) % size()) / count;
  }
};

inline PointSet cloud_of(const Batch& batch, int64_t cloud) {
  return PointSet{batch.points}.slice(batch.starts[cloud], batch.starts[cloud + 1]);
}

/// Chosen points, copied.
struct Subset {
  Array<float> points;
  Array<int32_t> ids;

  PointSet set() const { return {points, 0, ids.data()}; }
};

/// Keeps in order what `choose(Chunk, keep)` passes to `keep(point, id)`. It is called twice for each chunk.
template <class Choose>
Subset choose_points(const Workspace& work, int64_t size, int64_t grain, const Choose& choose) {
  auto firsts = work.allocate<int64_t>(divide_up(size, grain) + 1);
  firsts(0) = 0;
  work.threads.parallel_for(size, grain, [&](Chunk chunk) {
    int64_t count = 0;
    choose(chunk, [&](const Point& /*point*/, int32_t /*id*/) { ++count; });
    firsts(chunk.index + 1) = count;
  });
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  const int64_t total = firsts(firsts.rows() - 1);
  Subset subset{work.allocate<float>(total, 3), work.allocate<int32_t>(total)};
  work.threads.parallel_for(total == 0 ? 0 : size, grain, [&](Chunk chunk) {
    int64_t next = firsts(chunk.index);
    choose(chunk, [&](const Point& point, int32_t id) {
      for (int axis = 0; axis < 3; ++axis) subset.points(next, axis) = point[axis];
      subset.ids(next++) = id;
    });
  });
  return subset;
}

inline Array<uint8_t> no_marks(const Workspace& work, int64_t count) {
  auto marks = work.allocate<uint8_t>(count);
  std::ranges::fill(marks, 0);
  return marks;
}

inline bool any_marked(const Array<uint8_t>& marks) {
  return marks.size() > 0 && std::memchr(marks.data(), 1, marks.size()) != nullptr;
}

}  // namespace kpconv::cpu
