#pragma once

#include <array>
#include <vector>

#include <kpconv/cloud.hpp>
#include <kpconv/model.hpp>

#include "core/numbers.hpp"

namespace kpconv {

using Position = std::array<double, 3>;

/// The axis of a feature that is a coordinate from the centre of the input sphere, or -1 for any other.
int sphere_axis(const InputFeature& feature);

/// A raw cloud as a model reads it: coordinates in metres, and the features that it names.
class Scan {
 public:
  /// Throws `model_mismatch` if the cloud is in degrees or lacks a feature. Without a cloud, the points are
  /// in metres and have no fields.
  Scan(View<const double> points, const Cloud* cloud, const ModelInfo& model);

  int64_t size() const { return points_.rows; }
  int64_t feature_count() const { return std::ssize(columns_); }

  Position point(int64_t row) const {
    return {points_(row, 0) * metres_[0], points_(row, 1) * metres_[1], points_(row, 2) * metres_[2]};
  }

  /// `centre` is that of the point's sphere.
  void write_features(int64_t row, float* out, const Position& centre = {}) const {
    for (const Column& column : columns_) {
      const int axis = column.sphere_axis;
      const double value = axis < 0 ? column.values(row) : point(row)[axis] - centre[axis];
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

  Column column_for(const InputFeature& feature, const Cloud* cloud, double input_radius);

  View<const double> points_;
  std::array<double, 3> metres_{1, 1, 1};
  std::vector<std::vector<double>> fields_;
  std::vector<Column> columns_;
};

}  // namespace kpconv
