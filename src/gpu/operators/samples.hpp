#pragma once

/// What a kernel is compared with its reference kernel on.

#include <random>

#include "core/backend/backend.hpp"

namespace kpconv::gpu {

/// The largest difference, as a share of the largest expected magnitude. NaN if a value is not a number.
float relative_error(Backend& backend, View<const float> found, View<const float> expected);

/// A random layer in the back end's memory.
class Sample {
 public:
  static constexpr int64_t kernel_size = 3;

  Sample(Backend& backend, int64_t row_count, int64_t input_count, int64_t output_count);

  /// Also for outputs: those that a kernel fails to write must not hold its reference kernel's.
  Array<float> random(int64_t height, int64_t width);

  Convolution layer(bool deformable, const PackedMatrix* weights = nullptr) const;

  const int64_t rows;
  const int64_t inputs;
  const int64_t outputs;

 private:
  Backend& backend_;
  std::mt19937 generator_{1};
  Array<int32_t> table_;
  Array<float> points_;
  Array<float> kernel_points_;
  Array<float> features_;
  Array<float> offsets_;
};

}  // namespace kpconv::gpu
