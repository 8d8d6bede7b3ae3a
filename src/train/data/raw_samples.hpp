#pragma once

#include <span>
#include <vector>

#include "core/numbers.hpp"

namespace kpconv {

/// Stacked samples in host memory, not yet subsampled.
struct RawSamples {
  std::vector<float> points;
  std::vector<float> features;
  std::vector<int32_t> labels;  ///< From `TrainingData::label_of`, or -1 where a point is only context.
  std::vector<int64_t> starts{0};
  std::vector<double> weights{1};              ///< From `TrainingData::weights`.
  std::span<const std::vector<int32_t>> sets;  ///< From `TrainingData::class_sets`.
};

}  // namespace kpconv
