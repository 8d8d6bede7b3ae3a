#include "label/square_steps.hpp"

#include <bit>

#include "label/airborne/fringes.hpp"
#include "label/airborne/measure.hpp"
#include "label/airborne/noise.hpp"
#include "label/airborne/spikes.hpp"
#include "label/airborne/strips.hpp"
#include "label/airborne/wires.hpp"
#include "label/las_codes.hpp"
#include "label/terrain/ground_surface.hpp"

namespace kpconv {
namespace {

using airborne::class_index;

constexpr int64_t grain = 32768;

// In metres above the ground.
constexpr float highest_low_noise = 1;
constexpr float on_the_ground = 0.3F;

/// Gives a point another class, together with the probability of its present one.
void relabel(const Labels& labels, int64_t row, int32_t to) {
  const int32_t from = std::exchange(labels.classes(row), to);
  if (!labels.probabilities.present()) return;
  const float moved = from < 0 ? 1 : std::exchange(labels.probabilities(row, from), 0.0F);
  labels.probabilities(row, to) += moved;
}

}  // namespace

SquareSteps::SquareSteps(const Threads& threads, const ModelInfo& model, const GridSquare& square,
                         const Scan& scan)
    : threads_(threads),
      model_(model),
      square_(square),
      scan_(scan),
      frame_(square, scan),
      points_(scan.size(), 3) {
  threads.parallel_for(scan.size(), grain, [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row)
      std::ranges::copy(frame_(scan.point(row)), &points_(row));
  });
}

void SquareSteps::prepare(View<double> positions, View<const double> signals, double margin,
                          const airborne::Surroundings& surroundings) {
  std::vector<airborne::Signal> own(signals.rows);
  threads_.parallel_for(signals.rows, grain, [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row)
      own[row] = std::bit_cast<airborne::Signal>(signals(row));
  });
  std::optional<airborne::Columns> columns(std::in_place, threads_, points_);
  if (airborne::has_asprs_classes(model_)) {
    for (const int32_t row : airborne::find_noise(points_, *columns)) {
      noise_.push_back({row, {points_(row, 0), points_(row, 1), points_(row, 2)}});
      points_(row, 0) = NAN;
      positions(row, 2) = NAN;
    }
    if (!noise_.empty()) columns->remove_left_out(points_);
  }
  const auto corrections = airborne::strip_corrections(points_, own, *columns);
  columns.reset();
  const PointPasses passes(threads_, points_);
  if (!corrections.empty()) {
    passes.for_each([&](int32_t row, const float*) {
      const auto correction = corrections.find(own[row].strip);
      if (correction == corrections.end()) return;
      points_(row, 2) += correction->second;
      positions(row, 2) += correction->second;
    });
  }

  features_ = Array<float>(positions.rows, airborne::feature_count);
  airborne::measure(threads_, points_, own,
                    surroundings.lowest_round(square_.box().widened(margin), frame_, passes), features_);
  passes.for_each([&](int32_t row, const float* point) {
    keep_first(land_, point[2] - features_(row, airborne::far_step));
  });
  airborne::finish_features(threads_, points_, features_);
  prepared_.emplace(scan_, features_);
}

/// A smooth, dark field looks like water, but answers every pulse.
void SquareSteps::drain_fields(const PointPasses& passes, const Labels& labels) const {
  const int32_t water = class_index(model_, water_code);
  const int32_t ground = class_index(model_, ground_code);
  if (water < 0) return;
  passes.for_each([&](int32_t row, const float*) {
    if (labels.classes(row) == water && !airborne::has_gaps(&features_(row))) relabel(labels, row, ground);
  });
  for (const int32_t row : airborne::find_banks(passes, labels.classes, ground, water))
    relabel(labels, row, ground);
}

/// The highest point that is no noise, within a few metres of each cell.
Raster<float> SquareSteps::skyline(const PointPasses& passes, const Labels& labels) const {
  const std::array noise{-1, class_index(model_, low_noise_code), class_index(model_, high_noise_code)};
  Raster<float> tops(passes.box(), 4, -no_height);
  passes.for_each([&](int32_t row, const float* point) {
    if (std::ranges::count(noise, labels.classes(row)) == 0)
      keep_first(tops.under(point), point[2], std::greater());
  });
  Raster<float> widened = tops;
  tops.for_each([&](int column, int row) {
    tops.around(column, row, 1,
                [&](float top) { widened(column, row) = std::max(widened(column, row), top); });
  });
  return widened;
}

void SquareSteps::remove_spikes(const PointPasses& passes, const Labels& labels) const {
  const int32_t building = class_index(model_, building_code);
  const airborne::Spikes spikes =
      airborne::find_spikes(passes, labels.classes, class_index(model_, ground_code), building);
  for (const int32_t row : spikes.on_roofs) relabel(labels, row, building);
  for (const int32_t code : {other_code, high_vegetation_code, high_noise_code}) {
    const int32_t index = class_index(model_, code);
    if (index < 0) continue;
    for (const int32_t row : spikes.above) relabel(labels, row, index);
    return;
  }
}

void SquareSteps::finish(const SegmentOptions& options, const Labels& labels) const {
  const bool asprs = airborne::has_asprs_classes(model_);
  if (!asprs && !labels.heights.present()) return;
  const PointPasses passes(threads_, points_);
  if (asprs) {
    drain_fields(passes, labels);
    remove_spikes(passes, labels);
    if (const int32_t wire = class_index(model_, wire_code); wire >= 0) {
      for (const int32_t row : airborne::find_stray_wires(points_, labels.classes, wire))
        relabel(labels, row, class_index(model_, high_noise_code));
    }
  }
  const int32_t ground = class_index(model_, ground_code);
  const int32_t water = asprs ? class_index(model_, water_code) : -1;
  const auto is_floor = [&](int64_t row) {
    return labels.classes(row) == ground || (water >= 0 && labels.classes(row) == water);
  };
  const double side = std::isfinite(square_.size) ? square_.size : passes.box().longer_side();
  const std::optional<GroundSurface> surface =
      GroundSurface::through(passes, std::max(1.0, side / 1024), is_floor);
  // A square may lie wholly on a roof.
  float level = land_;
  for (int64_t row = 0; row < points_.rows() && !surface && !prepared_; ++row)
    level = std::min(level, points_(row, 2));
  const auto height_of = [&](const float* point) {
    return point[2] - (surface ? surface->height_at(point[0], point[1]) : level);
  };

  const auto indices = [&](auto... codes) { return std::array{class_index(model_, codes)...}; };
  const auto plants = indices(low_vegetation_code, medium_vegetation_code, high_vegetation_code);
  const auto noise = indices(low_noise_code, high_noise_code);
  const bool splits = airborne::splits_vegetation(model_);
  if (splits && surface) {
    for (const int32_t row : airborne::find_grass(passes, labels.classes, ground, plants, *surface))
      relabel(labels, row, plants[0]);
  }
  const int32_t other = class_index(model_, other_code);
  const Raster<float> tops = asprs ? skyline(passes, labels) : Raster<float>(Box(), 1, 0);
  const auto settle = [&](int64_t row, float height) {
    const int32_t own = labels.classes(row);
    if (splits && std::ranges::count(plants, own) > 0) {
      const auto [low, medium] = options.vegetation_heights;
      relabel(labels, row, plants[height < low ? 0 : height < medium ? 1 : 2]);
    } else if (asprs && (own < 0 || std::ranges::count(noise, own) > 0)) {
      int32_t to = noise[height > highest_low_noise ? 1 : 0];
      if (own >= 0) {
        // The network takes any lone echo for noise: one from a wall, or each of a very sparse scan.
        const float top = tops.under(&points_(row));
        if (other >= 0 && (top == -no_height || (height > 0 && points_(row, 2) < top))) to = other;
        if (std::abs(height) < on_the_ground) to = ground;
      }
      relabel(labels, row, to);
    }
    if (labels.heights.present()) labels.heights(row) = labels.classes(row) == ground ? 0 : height;
  };
  threads_.parallel_for(points_.rows(), grain, [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      if (labels.classes(row) >= 0) settle(row, labels.classes(row) == ground ? 0 : height_of(&points_(row)));
    }
  });
  for (const auto& [row, point] : noise_) settle(row, height_of(point.data()));
}

}  // namespace kpconv
