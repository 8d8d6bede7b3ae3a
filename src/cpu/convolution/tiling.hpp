#pragma once

/// How the output of a GEMM is shared among the threads.

#include <algorithm>
#include <numeric>

#include "cpu/convolution/feature_kernels.hpp"

namespace kpconv::cpu {

/// Tiles of nearly equal size that cover an output.
class Tiling {
 public:
  Tiling(View<float> out, int64_t max_rows, int64_t columns, int threads)
      : out_(out), columns_(columns), groups_(divide_up(out.cols, columns)) {
    int64_t bands = divide_up(out.rows, max_rows);
    if (bands > 1) bands = round_up(bands, threads / std::gcd<int64_t>(threads, groups_));
    rows_ = divide_up(out.rows, bands);
  }

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  int64_t count() const { return divide_up(out_.rows, rows_) * groups_; }

  Tile operator[](int64_t index) const {
    const int64_t row = index / groups_ * rows_;
    const int64_t column = index % groups_ * columns_;
    return {row, std::min(rows_, out_.rows - row), column, std::min(columns_, out_.cols - column)};
  }

 private:
  View<float> out_;
  int64_t columns_;
  int64_t groups_;
  int64_t rows_;
};

/// Neighbouring tiles share supports, so a thread takes several in a row where there are plenty.
inline int64_t tiles_per_chunk(const Workspace& work, const Tiling& tiling) {
  return std::clamp<int64_t>(tiling.count() / (work.threads.count() * int64_t{32}), 1, 32);
}

}  // namespace kpconv::cpu
