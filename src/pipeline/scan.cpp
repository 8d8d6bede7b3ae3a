#include "pipeline/scan.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "core/views.hpp"
#include "pipeline/local_height.hpp"

namespace kpconv {

int sphere_axis(const InputFeature& feature) {
  const std::string& name = feature.name;
  return name == "sphere_x" || name == "sphere_y" || name == "sphere_z" ? name.back() - 'x' : -1;
}

Scan::Scan(View<const double> points, const Cloud* cloud, const ModelInfo& model) : points_(points) {
  const Units units = cloud != nullptr ? cloud->units() : Units();
  if (units.degrees) {
    fail(ErrorCode::model_mismatch,
         "the coordinates are in degrees, and the model needs lengths; project the cloud first, to UTM for "
         "example");
  }
  metres_ = {units.horizontal, units.horizontal, units.vertical};
  for (const InputFeature& feature : model.features)
    columns_.push_back(column_for(feature, cloud, model.input_radius));
}

Scan::Column Scan::column_for(const InputFeature& feature, const Cloud* cloud, double input_radius) {
  const std::string& name = feature.name;
  static constexpr double one = 1;
  if (name == "1") return {{&one, size(), 1, int64_t{0}}, feature.scale, feature.offset};
  if (sphere_axis(feature) >= 0) return {{}, feature.scale, feature.offset, sphere_axis(feature)};
  if (name == "x" || name == "y" || name == "z") {
    const int axis = name[0] - 'x';
    const View<const double> values(size() == 0 ? nullptr : points_.data + axis, size(), 1, points_.stride);
    return {values, feature.scale * metres_[axis], feature.offset};
  }

  if (name == local_height_name) {
    const std::vector<double>& heights =
        fields_.emplace_back(local_heights(size(), input_radius, [&](int64_t row) { return point(row); }));
    return {view_of(heights), feature.scale, feature.offset};
  }

  if (cloud == nullptr || !cloud->has_field(name)) {
    const std::vector<std::string> names =
        cloud != nullptr ? cloud->field_names() : std::vector<std::string>();
    fail(ErrorCode::model_mismatch, "the model reads the field '{}', but the cloud has {}{}", name,
         names.empty() ? "only coordinates" : "only these: ", fmt::join(names, ", "));
  }
  const std::vector<double>& values = fields_.emplace_back(cloud->field(name));
  for (int64_t row = 0; row < size(); ++row) {
    const auto [x, y, z] = point(row);
    if (!std::isfinite(values[row]) && std::isfinite(x + y + z)) {
      fail(ErrorCode::model_mismatch,
           "the field '{}', which the model reads, is {} in row {} (counted from 0)", name, values[row], row);
    }
  }
  const bool color = name == "red" || name == "green" || name == "blue";
  return {view_of(values), feature.scale / (color ? cloud->color_range() : 1), feature.offset};
}

}  // namespace kpconv
