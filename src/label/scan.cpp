#include "label/scan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/views.hpp"
#include "io/cloud_data.hpp"
#include "io/crs/lengths.hpp"
#include "io/strings.hpp"
#include "label/terrain/local_height.hpp"

namespace kpconv {
namespace {

bool is_field(const InputFeature& feature) {
  const std::string& name = feature.name;
  return name != "1" && name != "x" && name != "y" && name != "z" && name != local_height_name &&
         sphere_axis(feature) < 0;
}

View<const double> column_of(View<const double> matrix, int64_t column) {
  return {matrix.rows == 0 ? nullptr : matrix.data + column, matrix.rows, 1, matrix.stride};
}

}  // namespace

int sphere_axis(const InputFeature& feature) {
  const std::string& name = feature.name;
  const std::string_view stem(name.data(), name.empty() ? 0 : name.size() - 1);
  const bool is_inside =
      (stem == "sphere_" || stem == "centered_") && name.back() >= 'x' && name.back() <= 'z';
  return is_inside ? name.back() - 'x' : -1;
}

void center_features(const std::vector<InputFeature>& features, View<float> values) {
  for (int64_t column = 0; column < values.cols; ++column) {
    if (!is_centered(features[column])) continue;
    double sum = 0;
    for (int64_t row = 0; row < values.rows; ++row) sum += values(row, column);
    const auto shift = static_cast<float>(sum / static_cast<double>(values.rows) - features[column].offset);
    for (int64_t row = 0; row < values.rows; ++row) values(row, column) -= shift;
  }
}

std::vector<InputFeature> field_features(const ModelInfo& model) {
  std::vector<InputFeature> features;
  std::ranges::copy_if(model.features, std::back_inserter(features), is_field);
  return features;
}

Scan::Scan(View<const double> points, const Cloud* cloud, const ModelInfo& model, int64_t first_row)
    : points_(points) {
  const Units units = cloud != nullptr ? cloud->units() : Units{.assumed = true};
  io::check_map_coordinates(points, units);
  metres_ = {units.horizontal, units.horizontal, units.vertical};
  for (const InputFeature& feature : model.features) {
    columns_.push_back(is_field(feature) ? field_column(feature, cloud, first_row)
                                         : derived_column(feature, model.input_radius));
  }
}

Scan::Scan(View<const double> points, View<const double> fields, const ModelInfo& model) : points_(points) {
  int64_t next = 0;
  for (const InputFeature& feature : model.features) {
    columns_.push_back(is_field(feature) ? Column{column_of(fields, next++)}
                                         : derived_column(feature, model.input_radius));
  }
}

Scan::Column Scan::derived_column(const InputFeature& feature, double input_radius) {
  static constexpr double one = 1;
  if (feature.name == "1") return {{&one, size(), 1, int64_t{0}}, feature.scale, feature.offset};
  if (sphere_axis(feature) >= 0) return {{}, feature.scale, feature.offset, sphere_axis(feature)};
  if (feature.name == local_height_name) {
    const std::vector<double>& heights =
        fields_.emplace_back(local_heights(size(), input_radius, [&](int64_t row) { return point(row); }));
    return {view_of(heights), feature.scale, feature.offset};
  }
  const int axis = feature.name[0] - 'x';
  return {column_of(points_, axis), feature.scale * metres_[axis], feature.offset};
}

Scan::Column Scan::field_column(const InputFeature& feature, const Cloud* cloud, int64_t first_row) {
  const std::string prefixed = std::string(io::cloudcompare_prefix) + feature.name;
  const bool has_prefix = cloud != nullptr && !io::is_color(feature.name) &&
                          !cloud->has_field(feature.name) && cloud->has_field(prefixed);
  const std::string& name = has_prefix ? prefixed : feature.name;
  if (cloud == nullptr || !cloud->has_field(name)) {
    const std::vector<std::string> names =
        cloud != nullptr ? cloud->field_names() : std::vector<std::string>();
    fail(ErrorCode::model_mismatch, "the model reads the field '{}', but the cloud has {}{}", name,
         names.empty() ? "only coordinates" : "only these: ", io::listed(names));
  }
  std::vector<double>& values = fields_.emplace_back(cloud->field(name));
  if (const std::optional<double> missing = cloud->no_data(name)) std::ranges::replace(values, *missing, NAN);
  for (int64_t row = 0; row < size(); ++row) {
    const auto [x, y, z] = point(row);
    if (!(std::abs(values[row] * feature.scale) <= std::numeric_limits<float>::max()) &&
        std::isfinite(x + y + z)) {
      fail(ErrorCode::model_mismatch,
           "the field '{}', which the model reads, is {} in row {} (counted from 0)", name, values[row],
           first_row + row);
    }
  }
  return {view_of(values), feature.scale / (io::is_color(name) ? cloud->color_range() : 1), feature.offset};
}

}  // namespace kpconv
