#pragma once

#include <span>
#include <vector>

#include <kpconv/array.hpp>

#include "core/numbers.hpp"

namespace kpconv {

/// The cross-entropy of rows whose class is known only to be one of a set: `-log Σ softmax(row)[class]` over
/// the set, times the least weight of its classes. `set_of_row` is negative for rows that count for nothing.
/// Returns the sum, and overwrites the logits, which are in host memory, with their gradient.
double set_cross_entropy(View<float> logits, std::span<const int32_t> set_of_row,
                         std::span<const std::vector<int32_t>> sets, std::span<const float> class_weights);

}  // namespace kpconv
