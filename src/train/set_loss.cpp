#include "train/set_loss.hpp"

#include <algorithm>
#include <cmath>

namespace kpconv {

double set_cross_entropy(View<float> logits, std::span<const int32_t> set_of_row,
                         std::span<const std::vector<int32_t>> sets, std::span<const float> class_weights) {
  double loss = 0;
  std::vector<float> within;
  for (int64_t index = 0; index < logits.rows; ++index) {
    const std::span row(logits.row(index), logits.cols);
    if (set_of_row[index] < 0) {
      std::ranges::fill(row, 0);
      continue;
    }
    // Returns the logarithm of the sum, which the set needs apart: beside the others it may round to 0.
    const auto to_softmax = [](std::span<float> values) {
      const float largest = std::ranges::max(values);
      float sum = 0;
      for (float& value : values) sum += value = std::exp(value - largest);
      for (float& value : values) value /= sum;
      return largest + std::log(sum);
    };
    const std::vector<int32_t>& set = sets[set_of_row[index]];
    float weight = HUGE_VALF;
    within.clear();
    for (const int32_t member : set) {
      within.push_back(row[member]);
      weight = std::min(weight, class_weights[member]);
    }
    loss += weight * (to_softmax(row) - to_softmax(within));
    for (size_t member = 0; member < set.size(); ++member) row[set[member]] -= within[member];
    for (float& value : row) value *= weight;
  }
  return loss;
}

}  // namespace kpconv
