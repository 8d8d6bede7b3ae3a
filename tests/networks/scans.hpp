#pragma once

/// Raw scans, and their labels by the public operators.

#include "operators/matrices.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {

/// Rows as a `pcl::PointXYZI` has them.
inline const std::vector<std::string> scan_columns{"x", "y", "z", "", "intensity"};
inline constexpr int64_t scan_stride = 8;

/// The model in a folder of worked examples, reading the constant, the intensity and the height in turn.
inline Model scan_model(const std::filesystem::path& folder, double intensity_scale = 2) {
  const Example example(folder / "forward.safetensors");
  const Lengths limits = example.lengths("neighbor_limits");
  ModelOptions options{.neighbor_limits = {limits.begin(), limits.end()}};
  const std::array<InputFeature, 3> features{{{"intensity", intensity_scale, -0.5}, {"z", 0.5}, {"1"}}};
  for (int64_t i = 0; i < example.floats("features").cols(); ++i) options.features.push_back(features[i % 3]);
  for (int32_t i = 0; i < example.floats("out_logits").cols(); ++i) options.classes.push_back({10 + 3 * i});
  return Model::load(folder, options);
}

/// A rough sheet with about two points in a cell. Its gaps are NaN, as are a coordinate and an intensity.
inline Floats random_scan(const Model& model, int64_t count, unsigned seed) {
  const auto cell = static_cast<float>(model.info().cell);
  Floats scan = Floats::Constant(count, scan_stride, NAN);
  scan.leftCols(2) = random_floats(count, 2, cell * std::sqrt(static_cast<float>(count)) / 4, seed);
  scan.col(2) = random_floats(count, 1, cell, seed + 1) + 0.5F * scan.col(0);
  scan.col(4) = 3 * (scan.col(1) / (4 * cell)).array().sin();
  if (count > 10) scan(3, 0) = scan(5, 4) = NAN;
  return scan;
}

inline View<const float> scan_view(const Floats& scan) { return {scan.data(), scan.rows(), 5, scan_stride}; }

/// Each label's logit may fall short of its cell's largest by `share` of the largest of all.
inline void check_scan_labels(const Model& model, const Floats& scan, View<const int32_t> labels,
                              float share = 1e-4F) {
  const ModelInfo& info = model.info();
  Floats points = scan.leftCols(3);
  Floats features(scan.rows(), info.features.size());
  for (int64_t i = 0; i < features.cols(); ++i) {
    const auto& [name, scale, offset, range] = info.features[i];
    const Floats field = name == "1" ? Floats::Ones(scan.rows(), 1) : Floats(scan.col(name == "z" ? 2 : 4));
    features.col(i) = field.array() * static_cast<float>(scale) + static_cast<float>(offset);
  }
  points.col(0) = scan.col(4).array().isNaN().select(NAN, points.col(0));
  Context cpu("cpu");
  const auto cells = grid_subsample(cpu, view(points), info.cell, {.features = view(features)});
  const Floats logits = as_eigen(model.forward(cpu, cells.points, cells.features));
  const float slack = logits.size() == 0 ? 0 : share * logits.cwiseAbs().maxCoeff();
  int64_t wrong = 0;
  for (int64_t row = 0; row < scan.rows(); ++row) {
    const int32_t cell = cells.inverse(row);
    const auto index = std::ranges::find(info.classes, labels(row), &ClassInfo::code) - info.classes.begin();
    const bool right =
        cell < 0 ? labels(row) == -1
                 : index < logits.cols() && logits(cell, index) >= logits.row(cell).maxCoeff() - slack;
    wrong += right ? 0 : 1;
  }
  CHECK(wrong == 0);
  // Labels that were all alike would show little.
  if (scan.rows() >= 300) {
    const auto differs = [&](int64_t row) { return labels(row) >= 0 && labels(row) != labels(0); };
    int64_t others = 0;
    for (int64_t row = 0; row < scan.rows(); ++row) others += differs(row) ? 1 : 0;
    CHECK(others > 0);
  }
}

}  // namespace kpconv::test
