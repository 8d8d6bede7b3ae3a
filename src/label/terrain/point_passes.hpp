#pragma once

/// Passes over a tile's points on all threads. What they put in rasters must not depend on their order.

#include <atomic>

#include "core/threads.hpp"
#include "label/terrain/raster.hpp"

namespace kpconv {

class PointPasses {
 public:
  PointPasses(const Threads& threads, View<const float> points) : threads_(threads), points_(points) {
    std::vector<Box> parts(divide_up(points.rows, grain));
    threads.parallel_for(points.rows, grain, [&](Chunk chunk) {
      parts[chunk.index] = box_of({points.row(chunk.begin), chunk.end - chunk.begin, 3, points.stride});
    });
    for (const Box& part : parts) {
      if (part.empty()) continue;
      box_.include(part.low[0], part.low[1]);
      box_.include(part.high[0], part.high[1]);
    }
  }

  const Threads& threads() const { return threads_; }
  const float* operator[](int64_t row) const { return points_.row(row); }
  const Box& box() const { return box_; }

  /// Calls `visit(row, point)` for each point that is not left out.
  template <class Visit>
  void for_each(const Visit& visit) const {
    threads_.parallel_for(points_.rows, grain, [&](Chunk chunk) { visit_chunk(chunk, visit); });
  }

  /// Ascending.
  template <class Test>
  std::vector<int32_t> rows_where(const Test& test) const {
    std::vector<std::vector<int32_t>> parts(divide_up(points_.rows, grain));
    threads_.parallel_for(points_.rows, grain, [&](Chunk chunk) {
      std::vector<int32_t> own;
      visit_chunk(chunk, [&](int32_t row, const float* point) {
        if (test(row, point)) own.push_back(row);
      });
      parts[chunk.index] = std::move(own);
    });
    std::vector<int32_t> rows;
    for (const std::vector<int32_t>& part : parts) rows.insert(rows.end(), part.begin(), part.end());
    return rows;
  }

 private:
  static constexpr int64_t grain = 32768;

  template <class Visit>
  void visit_chunk(Chunk chunk, const Visit& visit) const {
    for (auto row = static_cast<int32_t>(chunk.begin); row < chunk.end; ++row) {
      if (!is_left_out(points_.row(row))) visit(row, points_.row(row));
    }
  }

  const Threads& threads_;
  View<const float> points_;
  Box box_;
};

/// Puts `value` in a cell that threads share, if it comes `before` what is there.
template <class T, class Before = std::less<>>
void keep_first(T& cell, T value, const Before& before = {}) {
  const std::atomic_ref shared(cell);
  T seen = shared.load(std::memory_order_relaxed);
  while (before(value, seen) && !shared.compare_exchange_weak(seen, value, std::memory_order_relaxed)) {
  }
}

inline void mark(uint8_t& cell) { keep_first(cell, uint8_t{1}, std::greater()); }

}  // namespace kpconv
