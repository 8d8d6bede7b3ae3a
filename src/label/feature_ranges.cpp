#include "label/feature_ranges.hpp"

#include "core/fail.hpp"
#include "io/field.hpp"
#include "label/scan.hpp"

namespace kpconv {
namespace {

/// Fewer may be all alike by chance.
constexpr int64_t min_points = 100;

}  // namespace

void check_feature_ranges(const ModelInfo& model, const Cloud& cloud) {
  if (cloud.size() < min_points) return;
  for (const InputFeature& feature : field_features(model)) {
    if (feature.range.size() != 2) continue;
    const double low = feature.range[0];
    const double high = feature.range[1];
    const Scan scan(cloud.points(), &cloud, {.features = {{feature.name}}});
    io::Range found;
    int64_t far_outside = 0;
    for (int64_t row = 0; row < scan.size(); ++row) {
      float value = 0;
      scan.write_features(row, &value);
      found.include(value);
      far_outside += value < low - (high - low) || value > high + (high - low) ? 1 : 0;
    }
    // As 8 bits are beside 16, or a field that was never filled in.
    const bool vanishes = 50 * std::max(-found.low, found.high) < std::max(-low, high);
    if (2 * far_outside <= scan.size() && !vanishes) continue;
    fail(ErrorCode::model_mismatch,
         "the field '{}' lies from {:.6g} to {:.6g}, but the model was trained on {:.6g} to {:.6g}; rescale "
         "it, "
         "or label it anyway with --force",
         feature.name, found.low, found.high, low, high);
  }
}

}  // namespace kpconv
