#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include <kpconv/cloud.hpp>
#include <kpconv/model.hpp>

#include "core/numbers.hpp"

namespace kpconv {

using Position = std::array<double, 3>;

/// The axis of a feature that is a coordinate inside the input sphere, or -1 for any other.
int sphere_axis(const InputFeature& feature);

/// Whether it counts from the mean of the sphere's points. A scan gives it from the sphere's centre.
inline bool is_centered(const InputFeature& feature) {
  return feature.name.starts_with("centered_") && sphere_axis(feature) >= 0;
}

/// Moves the origin of such features to the mean of one sphere's rows.
void center_features(const std::vector<InputFeature>& features, View<float> values);

/// The model's features that come from a cloud's fields, and not from its coordinates.
std::vector<InputFeature> field_features(const ModelInfo& model);

/// A raw cloud as a model reads it: coordinates in metres, and the features that it names.
class Scan {
 public:
  /// Throws `model_mismatch` if the cloud is in degrees or lacks a feature. Without a cloud, the points are
  /// in metres and have no fields. Messages count rows from `first_row`.
  Scan(View<const double> points, const Cloud* cloud, const ModelInfo& model, int64_t first_row = 0);

  /// Points in metres, with the scaled values of `field_features(model)`.
  Scan(View<const double> points, View<const double> fields, const ModelInfo& model);

  /// The points of `positions`, which outlives this, with features that are ready.
  Scan(const Scan& positions, View<const float> features)
      : points_(positions.points_), metres_(positions.metres_), ready_(features) {}

  int64_t size() const { return points_.rows; }
  int64_t feature_count() const { return std::ssize(columns_) + ready_.cols; }

  Position point(int64_t row) const {
    return {points_(row, 0) * metres_[0], points_(row, 1) * metres_[1], points_(row, 2) * metres_[2]};
  }

  /// `in_sphere` is the point's position from the centre of its sphere.
  void write_features(int64_t row, float* out, const Position& in_sphere = {}) const {
    std::copy_n(ready_.row(row), ready_.cols, out);
    for (const Column& column : columns_) {
      const int axis = column.sphere_axis;
      const double value = axis < 0 ? column.values(row) : in_sphere[axis];
      *out++ = static_cast<float>(value * column.scale + column.offset);
    }
  }

 private:
  struct Column {
    View<const double> values;
    double scale = 1;
    double offset = 0;
    int sphere_axis = -1;  ///< If there is one, it stands for the values.
  };

  Column derived_column(const InputFeature& feature, double input_radius);
  Column field_column(const InputFeature& feature, const Cloud* cloud, int64_t first_row);

  View<const double> points_;
  std::array<double, 3> metres_{1, 1, 1};
  std::vector<std::vector<double>> fields_;
  std::vector<Column> columns_;
  View<const float> ready_;
};

}  // namespace kpconv
