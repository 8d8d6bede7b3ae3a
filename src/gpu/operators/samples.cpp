#include "gpu/operators/samples.hpp"

#include <algorithm>
#include <cmath>

#include "core/views.hpp"

namespace kpconv::gpu {

float relative_error(Backend& backend, View<const float> found, View<const float> expected) {
  const std::vector<float> own = download(backend, found);
  const std::vector<float> right = download(backend, expected);
  float largest = 0;
  float error = 0;
  for (size_t i = 0; i < own.size(); ++i) {
    if (std::isnan(own[i] - right[i])) return NAN;
    largest = std::max(largest, std::abs(right[i]));
    error = std::max(error, std::abs(own[i] - right[i]));
  }
  return error / largest;
}

Sample::Sample(Backend& backend, int64_t row_count, int64_t input_count, int64_t output_count)
    : rows(row_count), inputs(input_count), outputs(output_count), backend_(backend) {
  constexpr int64_t neighbors = 6;
  std::vector<int32_t> entries(rows * neighbors);
  std::ranges::generate(entries, [&] { return static_cast<int32_t>(generator_() % rows); });
  table_ = upload(backend, view_of(entries, neighbors));
  points_ = random(rows, 3);
  kernel_points_ = random(kernel_size, 3);
  features_ = random(rows, inputs);
  offsets_ = random(rows, 4 * kernel_size);
}

Array<float> Sample::random(int64_t height, int64_t width) {
  std::vector<float> values(height * width);
  std::ranges::generate(values, [&] { return std::uniform_real_distribution<float>(-1, 1)(generator_); });
  return upload(backend_, view_of(values, width));
}

Convolution Sample::layer(bool deformable, const PackedMatrix* weights) const {
  Convolution convolution{{points_, points_, table_, kernel_points_, 2}, features_, weights};
  if (deformable) convolution.offsets = offsets_;
  return convolution;
}

}  // namespace kpconv::gpu
