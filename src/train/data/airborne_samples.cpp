#include "train/data/airborne_samples.hpp"

#include "core/views.hpp"
#include "label/las_codes.hpp"
#include "train/scenes/power_lines.hpp"
#include "train/scenes/terrain.hpp"

namespace kpconv {
namespace {

using namespace scenes;

constexpr double usual_density = 12;

void append(RawSamples& sample, const ScannedPoints& more, const TrainingData& data) {
  sample.points.insert(sample.points.end(), more.points.begin(), more.points.end());
  sample.features.insert(sample.features.end(), more.features.begin(), more.features.end());
  for (const int32_t code : more.codes) sample.labels.push_back(data.label_of(code));
}

/// The row of each cell's lowest point or, for an empty cell, of one nearby.
Raster<int64_t> lowest_rows(View<const float> points) {
  Raster<int64_t> rows(box_of(points), 3, -1);
  for (int64_t row = 0; row < points.rows; ++row) {
    int64_t& lowest = rows.under(points.row(row));
    if (lowest < 0 || points(row, 2) < points(lowest, 2)) lowest = row;
  }
  while (std::ranges::count(rows.values, -1) > 0) {
    const Raster<int64_t> before = rows;
    before.for_each([&](int column, int row) {
      int64_t& own = rows(column, row);
      if (own < 0) before.around(column, row, 1, [&](int64_t other) { own = std::max(own, other); });
    });
  }
  return rows;
}

}  // namespace

double airborne_radius(double usual_radius, double density) {
  return usual_radius * std::clamp(std::pow(usual_density / density, 0.42), 0.75, 4.0);
}

RawSamples generated_sample(const TrainingData& data, double usual_radius, Random& random) {
  const double density = size_between(random, chance(random, 0.45) ? 0.17 : 0.7, 30);
  const double radius = airborne_radius(usual_radius, density) * size_between(random, 0.85, 1.3);
  RawSamples sample{.weights = data.weights(), .sets = data.class_sets()};
  append(sample, generate_scene(radius, density, random), data);
  if (chance(random, 0.12)) add_power_line(sample, data, radius, random);
  return sample;
}

void add_landform(RawSamples& sample, const TrainingData& data, double radius, Random& random) {
  // Neither would follow the new slope.
  const auto level = std::ranges::count(sample.labels, data.label_of(building_code)) +
                     std::ranges::count(sample.labels, data.label_of(water_code));
  if (50 * level > std::ssize(sample.labels)) return;
  const Landform landform(radius, random);
  const View<float> points = view_of(sample.points, 3);
  for (int64_t row = 0; row < points.rows; ++row)
    points(row, 2) += static_cast<float>(landform.height(points(row, 0), points(row, 1)));
}

void add_power_line(RawSamples& sample, const TrainingData& data, double radius, Random& random) {
  const View<const float> points = view_of(sample.points, 3);
  const Raster<int64_t> lowest = lowest_rows(points);
  Raster<float> solid = lowest.like(-no_height);
  const std::array solid_labels{data.label_of(ground_code), data.label_of(building_code)};
  for (int64_t row = 0; row < points.rows; ++row) {
    float& top = solid.under(points.row(row));
    if (std::ranges::count(solid_labels, sample.labels[row]) > 0) top = std::max(top, points(row, 2));
  }
  const Clearance clearance = [&](double x, double y) {
    const int index = lowest.index_of(x, y);
    const double floor = points(lowest.values[index], 2);
    return std::array{floor, std::max<double>(floor, solid.values[index])};
  };
  const double density = static_cast<double>(points.rows) / (std::numbers::pi * radius * radius);
  ScannedPoints line = generate_power_line(radius, density, clearance, random);
  const View<float> features = view_of(line.features, airborne::feature_count);
  const View<const float> known = view_of(sample.features, airborne::feature_count);
  // A file without returns or intensity has none on its wires.
  const auto has = [&](airborne::Feature feature) {
    for (int64_t row = 0; row < known.rows; ++row) {
      if (known(row, feature) != 0) return 1.0F;
    }
    return 0.0F;
  };
  const std::array kept{has(airborne::echo), has(airborne::intensity_rank)};
  for (int64_t row = 0; row < features.rows; ++row) {
    const float* below = known.row(lowest.under(&line.points[3 * row]));
    airborne::write_measured({below[airborne::near_step], below[airborne::far_step], below[airborne::gaps]},
                             kept[0] * features(row, airborne::echo),
                             kept[1] * features(row, airborne::intensity_rank), features.row(row));
  }
  append(sample, line, data);
}

void build_on(RawSamples& sample, const std::function<void()>& build) {
  Raster<float> before = airborne::empty_lowest(box_of(view_of(sample.points, 3)));
  Raster<float> after = before;
  lower_to(before, view_of(sample.points, 3));
  build();
  const View<const float> points = view_of(sample.points, 3);
  const View<float> features = view_of(sample.features, airborne::feature_count);
  lower_to(after, points);
  for (int64_t row = 0; row < points.rows; ++row) {
    const float step = std::max(0.0F, after.under(points.row(row)) - before.under(points.row(row)) - 0.5F);
    features(row, airborne::near_step) += step;
    features(row, airborne::far_step) += step;
  }
}

void ignore_open_water(RawSamples& sample, const TrainingData& data) {
  if (std::ranges::count(sample.labels, data.label_of(ground_code)) > 0) return;
  const int32_t water = data.label_of(water_code);
  const View<const float> features = view_of(sample.features, airborne::feature_count);
  for (int64_t row = 0; row < features.rows; ++row) {
    if (sample.labels[row] == water && features(row, airborne::gaps) < 0.02F) sample.labels[row] = -1;
  }
}

void spoil_features(RawSamples& sample, int32_t ground, Random& random) {
  const View<float> features = view_of(sample.features, airborne::feature_count);
  const auto change = [&](airborne::Feature feature, double scale, double offset) {
    for (int64_t row = 0; row < features.rows; ++row) {
      float& value = features(row, feature);
      value = static_cast<float>(value * scale + offset);
    }
  };
  const bool bare = chance(random, 0.35);
  if (bare || chance(random, 0.1)) change(airborne::echo, 0, 0);
  if (bare || chance(random, 0.25)) {
    change(airborne::intensity_rank, 0, 0);
  } else {
    const double scale = between(random, 0.5, 1.3);
    change(airborne::intensity_rank, scale, between(random, -0.4, 0.4));
  }
  const double spoilt = random.uniform();
  const airborne::Feature step = chance(random, 0.5) ? airborne::near_step : airborne::far_step;
  if (spoilt < 0.08) {
    change(step, 0, 0);
  } else if (spoilt < 0.12) {
    change(step, 1, size_between(random, 1, 30));
  } else if (spoilt < 0.16) {
    // A survey's own holes, and water nearby.
    change(airborne::gaps, 1, between(random, 0, 0.4));
  } else if (spoilt < 0.36 && 8 * std::ranges::count(sample.labels, ground) > features.rows) {
    // Low eaves can be walked up, and a courtyard cannot. The ground in view must then tell the truth.
    const Waves patches(size_between(random, 15, 100), 1, random);
    const double edge = between(random, -2, 0.5);
    const auto false_step = static_cast<float>(spoilt < 0.3 ? 0 : size_between(random, 1, 8));
    for (int64_t row = 0; row < features.rows; ++row) {
      if (patches(sample.points[3 * row], sample.points[3 * row + 1]) < edge + (false_step > 0 ? 0.8 : 0))
        continue;
      for (const airborne::Feature both : {airborne::near_step, airborne::far_step})
        features(row, both) = false_step > 0 ? features(row, both) + false_step : 0;
    }
  }
}

}  // namespace kpconv
