#pragma once

#include <algorithm>
#include <cmath>
#include <string_view>

#include <kpconv/model.hpp>

#include "core/fail.hpp"

namespace kpconv {

/// Throws `model_mismatch` if a field is on another scale than in the model's training. `value(row)` gives
/// it, and `forcing` names the option that goes ahead anyway. Returns false if there were too few values to
/// tell.
template <class Value>
bool check_feature_range(const InputFeature& feature, int64_t rows, const Value& value,
                         std::string_view forcing) {
  if (feature.range.size() != 2) return true;
  const double low = feature.range[0];
  const double high = feature.range[1];
  double lowest = INFINITY;
  double highest = -INFINITY;
  int64_t count = 0;
  int64_t far_outside = 0;
  for (int64_t row = 0; row < rows; ++row) {
    const double found = value(row);
    if (!std::isfinite(found)) continue;
    lowest = std::min(lowest, found);
    highest = std::max(highest, found);
    ++count;
    far_outside += found < low - (high - low) || found > high + (high - low) ? 1 : 0;
  }
  // Fewer may be all alike by chance.
  if (count < 100) return false;
  // As 8 bits are beside 16, or a field that was never filled in.
  const bool vanishes = 50 * std::max(-lowest, highest) < std::max(-low, high);
  if (2 * far_outside <= count && !vanishes) return true;
  fail(ErrorCode::model_mismatch,
       "the field '{}' lies from {:.6g} to {:.6g}, but the model was trained on {:.6g} to {:.6g}; rescale "
       "it, or "
       "label it anyway with {}",
       feature.name, lowest, highest, low, high, forcing);
}

}  // namespace kpconv
