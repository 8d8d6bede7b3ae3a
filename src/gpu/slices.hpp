#pragma once

/// A display's watchdog resets a GPU whose kernel runs for more than about a second, so long launches are
/// split.

#include <algorithm>

#include "gpu/runtime.hpp"

namespace kpconv::gpu {

/// A tenth of a second for an arithmetic lane of 1 GHz that is busy a third of the time.
inline constexpr int64_t instructions_per_lane = int64_t{1} << 25;

/// A launch's groups in slices of nearly equal size. When there are several, each has from 2 to 65535 groups,
/// so that CUDA can lay it along y.
class Slices {
 public:
  /// `lanes` is how many threads the device advances at once.
  Slices(Groups groups, int64_t lanes) : groups_(groups.count) {
    const int64_t affordable = std::max<int64_t>(
        lanes * instructions_per_lane / groups.threads / std::max<int64_t>(groups.instructions, 1), 4);
    if (groups_ > affordable) count_ = divide_up(groups_, std::min<int64_t>(affordable, 65535));
  }

  int64_t count() const { return count_; }
  int64_t start(int64_t slice) const {
    return slice * (groups_ / count_) + std::min(slice, groups_ % count_);
  }
  int64_t size(int64_t slice) const { return start(slice + 1) - start(slice); }

 private:
  int64_t groups_;
  int64_t count_ = 1;
};

}  // namespace kpconv::gpu
