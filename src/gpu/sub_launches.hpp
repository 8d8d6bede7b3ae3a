#pragma once

/// A display's watchdog resets a GPU whose kernel runs for more than about a second, so long launches are
/// split.

#include <algorithm>

#include "gpu/runtime.hpp"

namespace kpconv::gpu {

/// A tenth of a second for an arithmetic lane of 1 GHz that is busy a third of the time.
inline constexpr int64_t instructions_per_lane = int64_t{1} << 25;

/// A launch's blocks in sub-launches of nearly equal size. When there are several, each has from 2 to 65535
/// blocks, so that CUDA can lay it along y.
class SubLaunches {
 public:
  /// `lanes` is how many threads the device advances at once.
  SubLaunches(LaunchConfig config, int64_t lanes) : blocks_(config.blocks) {
    const int64_t affordable = std::max<int64_t>(
        lanes * instructions_per_lane / config.threads / std::max<int64_t>(config.instructions, 1), 4);
    if (blocks_ > affordable) count_ = divide_up(blocks_, std::min<int64_t>(affordable, 65535));
  }

  int64_t count() const { return count_; }
  int64_t start(int64_t part) const { return part * (blocks_ / count_) + std::min(part, blocks_ % count_); }
  int64_t size(int64_t part) const { return start(part + 1) - start(part); }

 private:
  int64_t blocks_;
  int64_t count_ = 1;
};

}  // namespace kpconv::gpu
