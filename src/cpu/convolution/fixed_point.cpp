#include "cpu/convolution/fixed_point.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "cpu/convolution/feature_kernels.hpp"
#include "cpu/tuning.hpp"

namespace kpconv::cpu {
namespace {

double inverse_or_zero(double value) { return value > 0 ? 1 / value : 0; }

/// The length of each column, once each row is multiplied by its factor.
std::vector<double> column_norms(View<const float> weights, const std::vector<double>& row_factors) {
  std::vector<double> norms(weights.cols);
  for (int64_t row = 0; row < weights.rows; ++row) {
    for (int64_t c = 0; c < weights.cols; ++c) {
      const double value = weights(row, c) * row_factors[row];
      norms[c] += value * value;
    }
  }
  for (double& norm : norms) norm = std::sqrt(norm);
  return norms;
}

void pack_matrix(View<const float> weights, int64_t panel_width, const FixedPointMatrix<float>& out) {
  // An input's scale must not be that of the largest output alone.
  std::vector<double> row_factors(weights.rows, 1);
  std::vector<double> factors = column_norms(weights, row_factors);
  std::ranges::transform(factors, factors.begin(), inverse_or_zero);
  for (int64_t row = 0; row < weights.rows; ++row) {
    double squares = 0;
    for (int64_t c = 0; c < weights.cols; ++c) squares += std::pow(weights(row, c) * factors[c], 2);
    out.input_scales[row] = static_cast<float>(std::sqrt(squares));
    row_factors[row] = inverse_or_zero(out.input_scales[row]);
  }

  factors = column_norms(weights, row_factors);
  for (int64_t c = 0; c < weights.cols; ++c) {
    out.column_scales[c] = static_cast<float>(factors[c] / fixed_point_norm);
    factors[c] = fixed_point_norm * inverse_or_zero(factors[c]);
  }
  const auto rounded = [&](int64_t row, int64_t c) {
    return static_cast<int16_t>(std::lrint(weights(row, c) * row_factors[row] * factors[c]));
  };
  const int64_t half = weights.rows / 2;
  float* word = out.words;
  for (int64_t first = 0; first < weights.cols; first += panel_width) {
    for (int64_t row = 0; row < half; ++row) {
      for (int64_t c = first; c < std::min(first + panel_width, weights.cols); ++c) {
        const int16_t pair[2] = {rounded(row, c), rounded(row + half, c)};
        std::memcpy(word++, pair, sizeof pair);
      }
    }
  }
}

}  // namespace

// The sizes are those of the widest vectors, so that all processors round the same layers.
bool suits_fixed_point(const Workspace& work, int64_t inputs, int64_t outputs) {
  return work.features.round_rows != nullptr && inputs % (2 * cache_line_floats) == 0 &&
         outputs % cache_line_floats == 0 && outputs >= tuning::min_fixed_point_outputs &&
         inputs * outputs >= tuning::min_fixed_point_weights;
}

PackedMatrix pack_fixed_point(const Workspace& work, View<const float> weights, int64_t kernel_size) {
  const int64_t inputs = weights.rows / kernel_size;
  PackedMatrix packed{.data = work.allocate<float>(kernel_size, inputs + (1 + inputs / 2) * weights.cols),
                      .kernel_size = kernel_size,
                      .inputs = inputs,
                      .outputs = weights.cols,
                      .fixed_point = true};
  work.threads.parallel_for(kernel_size, 1, [&](Chunk chunk) {
    const int64_t k = chunk.index;
    pack_matrix(rows_of(weights, k * inputs, (k + 1) * inputs), work.features.panel_width,
                {&packed.data(k), packed});
  });
  return packed;
}

}  // namespace kpconv::cpu
