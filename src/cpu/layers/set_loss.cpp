#include "cpu/layers/set_loss.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace kpconv::cpu {
namespace {

/// Returns the logarithm of the sum, which a set needs apart: beside the others it may round to 0.
float to_softmax(std::span<float> values) {
  const float largest = std::ranges::max(values);
  float sum = 0;
  for (float& value : values) sum += value = std::exp(value - largest);
  for (float& value : values) value /= sum;
  return largest + std::log(sum);
}

}  // namespace

void set_cross_entropy(const SetCrossEntropyArgs& args) {
  double loss = 0;
  std::vector<float> within(args.logits.cols);
  for (int64_t index = 0; index < args.logits.rows; ++index) {
    const std::span row(args.gradient.row(index), within.size());
    const int32_t set = args.set_of_rows(index);
    if (set < 0 || set >= args.sets.rows) {
      std::ranges::fill(row, 0);
      continue;
    }
    const std::span members(args.sets.row(set), row.size());
    const float weight = std::ranges::max(members);
    std::copy_n(args.logits.row(index), row.size(), row.begin());
    for (size_t c = 0; c < row.size(); ++c) within[c] = members[c] > 0 ? row[c] : -INFINITY;
    loss += weight * (to_softmax(row) - to_softmax(within));
    for (size_t c = 0; c < row.size(); ++c) row[c] = (row[c] - within[c]) * weight;
  }
  args.loss(0) = static_cast<float>(loss);
}

}  // namespace kpconv::cpu
