#include "label/airborne/features.hpp"

#include "label/las_codes.hpp"
#include "label/terrain/plane.hpp"
#include "label/terrain/point_passes.hpp"

namespace kpconv::airborne {
namespace {

constexpr std::array<std::string_view, feature_count> names{
    "1", "height_1m", "height_3m", "step_40m", "step_216m", "gaps_48m", "echo", "intensity_rank"};

// Shares of the land.
constexpr float min_gaps = 0.01F;
constexpr float usual_gaps = 0.25F;

using Point = std::array<float, 3>;

/// Follows the surface that the cell's own lowest point is on, and gives what lies far off it little weight.
Plane plane_at(const Raster<Point>& lowest, int column, int row) {
  const Point own = lowest(column, row);
  std::array<Point, 9> near{};
  int count = 0;
  lowest.around(column, row, 1, [&](const Point& other) {
    if (other[2] != no_height) near[count++] = {other[0] - own[0], other[1] - own[1], other[2] - own[2]};
  });
  const auto cell = static_cast<float>(lowest.cell());
  Plane plane;
  for (const float tolerance : {0.8F * cell, 0.25F * cell, 0.12F * cell}) {
    PlaneFit fit;
    for (int index = 0; index < count; ++index) {
      const auto [x, y, z] = near[index];
      const float off = std::clamp((z - plane.at(x, y)) / tolerance, -1e3F, 1e3F);
      // What lies below is more likely to be the ground.
      const float weight = 1 / (1 + (off > 0 ? 1 : 0.25F) * off * off);
      fit.add(x, y, z, weight * weight);
    }
    plane = fit.plane(0.05F * cell);
  }
  return plane;
}

/// Reaches half its range at `half`.
float bounded(float value, float half) { return 2.5F * value / (std::abs(value) + half); }

void write_heights(const PointPasses& points, double cell, float half, View<float> heights) {
  const Threads& threads = points.threads();
  // Ties must not go by the order of the points, which changes with how a survey is cut.
  const auto order = [&](int32_t row) { return std::tie(points[row][2], points[row][0], points[row][1]); };
  const auto is_lower = [&](int32_t row, int32_t other) { return other < 0 || order(row) < order(other); };
  Raster<int32_t> rows(points.box(), cell, -1);
  points.for_each([&](int32_t row, const float* point) { keep_first(rows.under(point), row, is_lower); });
  Raster<Point> lowest = rows.like(Point{0, 0, no_height});
  for (size_t index = 0; index < rows.values.size(); ++index) {
    if (rows.values[index] >= 0) std::copy_n(points[rows.values[index]], 3, lowest.values[index].begin());
  }
  Raster<Plane> planes = lowest.like(Plane());
  threads.parallel_for(lowest.height(), 32, [&](Chunk chunk) {
    for (auto row = static_cast<int>(chunk.begin); row < chunk.end; ++row) {
      for (int column = 0; column < lowest.width(); ++column) {
        if (lowest(column, row)[2] != no_height) planes(column, row) = plane_at(lowest, column, row);
      }
    }
  });
  points.for_each([&](int32_t row, const float* point) {
    const int index = lowest.index_of(point[0], point[1]);
    const auto [x, y, z] = lowest.values[index];
    heights(row) = bounded(point[2] - z - planes.values[index].at(point[0] - x, point[1] - y), half);
  });
}

}  // namespace

std::vector<InputFeature> input_features() {
  std::vector<InputFeature> features;
  for (const std::string_view name : names) features.push_back({std::string(name)});
  return features;
}

bool is_airborne(const ModelInfo& model) {
  return std::ranges::equal(model.features, names, [](const InputFeature& feature, std::string_view name) {
    return feature.name == name && feature.scale == 1 && feature.offset == 0;
  });
}

bool has_asprs_classes(const ModelInfo& model) {
  return is_airborne(model) && std::min({class_index(model, ground_code), class_index(model, low_noise_code),
                                         class_index(model, high_noise_code)}) >= 0;
}

bool splits_vegetation(const ModelInfo& model) {
  return has_asprs_classes(model) &&
         std::min({class_index(model, low_vegetation_code), class_index(model, medium_vegetation_code),
                   class_index(model, high_vegetation_code)}) >= 0;
}

int32_t class_index(const ModelInfo& model, int32_t code) {
  const auto found = std::ranges::find(model.classes, code, &ClassInfo::code);
  return found == model.classes.end() ? -1 : static_cast<int32_t>(found - model.classes.begin());
}

void finish_features(const Threads& threads, View<const float> points, View<float> features) {
  if (points.rows == 0) return;
  const auto column = [&](Feature feature) {
    return View<float>(features.data + feature, features.rows, 1, features.stride);
  };
  const PointPasses passes(threads, points);
  write_heights(passes, 1, 0.3F, column(height_1m));
  write_heights(passes, 3, 2.5F, column(height_3m));
  threads.parallel_for(points.rows, 32768, [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      features(row, near_step) = bounded(features(row, near_step), 3);
      features(row, far_step) = bounded(features(row, far_step), 3);
      features(row, gaps) = bounded(features(row, gaps), usual_gaps);
    }
  });
}

bool has_gaps(const float* features) { return features[gaps] >= bounded(min_gaps, usual_gaps); }

}  // namespace kpconv::airborne
