#include <algorithm>
#include <numeric>

#include "emulation/kernels.hpp"

namespace kpconv::emulation {

void sort_pairs(uint32_t* keys, int32_t* values, int64_t count, int bits) {
  std::vector<std::pair<uint32_t, int32_t>> pairs(count);
  for (int64_t i = 0; i < count; ++i) pairs[i] = {keys[i], values[i]};
  std::stable_sort(pairs.begin(), pairs.end(), [&](const auto& a, const auto& b) {
    return a.first << (32 - bits) < b.first << (32 - bits);
  });
  for (int64_t i = 0; i < count; ++i) std::tie(keys[i], values[i]) = pairs[i];
}

void exclusive_sum(int32_t* values, int64_t count) {
  std::exclusive_scan(values, values + count, values, 0U);
}

}  // namespace kpconv::emulation
