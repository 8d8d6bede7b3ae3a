#include "label/feature_ranges.hpp"

#include "label/scan.hpp"
#include "net/graph/feature_range.hpp"

namespace kpconv {

void check_feature_ranges(const ModelInfo& model, const Cloud& cloud) {
  for (const InputFeature& feature : field_features(model)) {
    if (feature.range.empty()) continue;
    const Scan scan(cloud.points(), &cloud, {.features = {{feature.name}}});
    const auto value = [&](int64_t row) {
      float found = 0;
      scan.write_features(row, &found);
      return found;
    };
    check_feature_range(feature, scan.size(), value, "--force");
  }
}

}  // namespace kpconv
