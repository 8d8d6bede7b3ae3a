#pragma once

#include <array>
#include <span>

#include "cpu/geometry/point_set.hpp"
#include "cpu/tuning.hpp"

namespace kpconv::cpu {

/// What farthest-point sampling knows of a cloud. A point's gap is its squared distance to the nearest
/// sample. A new sample narrows no gap inside a box that is farther from it than the box's widest gap.
struct SamplingTree {
  /// The gap of a point that is taken, and of what only fills a node.
  static constexpr float closed = -1;

  template <int Size>
  struct alignas(64) Gaps {
    std::array<float, Size> widths;
    std::array<int32_t, Size> ids;
  };

  struct Leaf {
    Gaps<tuning::sampling_leaf> gaps;
    std::array<std::array<float, tuning::sampling_leaf>, 3> axes;
  };

  /// For each child, its widest gap with the lowest id that has it, and its box.
  struct Branch {
    Gaps<tuning::sampling_fan> gaps;
    std::array<std::array<float, tuning::sampling_fan>, 3> low;
    std::array<std::array<float, tuning::sampling_fan>, 3> high;
  };

  Leaf* leaves = nullptr;
  std::array<Branch*, 8> levels{};  ///< From the leaves' parents up. Node i's children begin at `i * fan`.
  int top = 0;                      ///< The level that is only the root.
};

}  // namespace kpconv::cpu
