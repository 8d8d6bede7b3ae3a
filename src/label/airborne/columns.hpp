#pragma once

#include <span>
#include <utility>

#include "label/terrain/point_passes.hpp"

namespace kpconv::airborne {

/// Points by their cell of 2 m, each cell's from the lowest up.
class Columns {
 public:
  struct Entry {
    float z = 0;
    int32_t row = 0;
  };

  Columns(const Threads& threads, View<const float> points) : ends_(Box(), 2, 0) {
    const PointPasses passes(threads, points);
    ends_ = Raster<int32_t>(passes.box(), 2, 0);
    std::vector<int32_t> cells(points.rows, -1);
    passes.for_each(
        [&](int32_t row, const float* point) { cells[row] = ends_.index_of(point[0], point[1]); });
    for (const int32_t cell : cells) {
      if (cell >= 0) ++ends_.values[cell];
    }
    int32_t total = 0;
    for (int32_t& count : ends_.values) count = std::exchange(total, total + count);
    entries_.resize(total);
    for (int32_t row = 0; row < points.rows; ++row) {
      if (cells[row] >= 0) entries_[ends_.values[cells[row]]++] = {points(row, 2), row};
    }
    threads.parallel_for(count(), 1024, [&](Chunk chunk) {
      for (int64_t cell = chunk.begin; cell < chunk.end; ++cell) {
        std::ranges::sort(entries_.begin() + start_of(cell), entries_.begin() + ends_.values[cell], {},
                          &Entry::z);
      }
    });
  }

  /// Of points that were left out since this was made.
  void remove_left_out(View<const float> points) {
    int32_t kept = 0;
    int32_t next = 0;
    for (int32_t& end : ends_.values) {
      for (; next < end; ++next) {
        if (!is_left_out(points.row(entries_[next].row))) entries_[kept++] = entries_[next];
      }
      end = kept;
    }
  }

  /// A raster with the same cells.
  template <class T>
  Raster<T> raster(const T& fill) const {
    return ends_.like(fill);
  }
  int64_t count() const { return std::ssize(ends_.values); }

  std::span<const Entry> operator[](int64_t cell) const {
    return {entries_.data() + start_of(cell), entries_.data() + ends_.values[cell]};
  }

 private:
  int32_t start_of(int64_t cell) const { return cell == 0 ? 0 : ends_.values[cell - 1]; }

  Raster<int32_t> ends_;
  std::vector<Entry> entries_;
};

}  // namespace kpconv::airborne
