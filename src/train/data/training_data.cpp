#include "train/data/training_data.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include <kpconv/operators.hpp>

#include "core/context_state.hpp"
#include "core/fail.hpp"
#include "core/random.hpp"
#include "label/airborne/measure.hpp"
#include "label/las_codes.hpp"
#include "train/data/labelled_file.hpp"
#include "train/scores.hpp"

namespace kpconv {
namespace {

constexpr int64_t points_per_batch = 4'000'000;
constexpr int64_t enough_class_points = 10'000;
constexpr double enough_class_share = 0.001;
constexpr int64_t files_that_suggest = 5;
constexpr double farthest = 1e12;  // Beyond lie only stand-ins for a missing value.
constexpr size_t max_validation_squares = 64;

/// Samples are turned and scaled before they are subsampled, so the cache must be finer than the cell.
constexpr double cached_points_per_cell = 3;

Array<double> in_metres(const Scan& scan) {
  Array<double> points(scan.size(), 3);
  for (int64_t row = 0; row < scan.size(); ++row) std::ranges::copy(scan.point(row), &points(row));
  return points;
}

/// The first point of each occupied cell.
std::vector<int32_t> thinned_rows(Context& context, const Scan& scan, double cell) {
  const Array<double> points = in_metres(scan);
  const Subsampled<double> cells = grid_subsample(context, points.view(), cell);
  std::vector<bool> seen(cells.points.rows());
  std::vector<int32_t> rows;
  for (int32_t row = 0; row < scan.size(); ++row) {
    const int32_t own = cells.inverse(row);
    if (own < 0 || seen[own] ||
        std::ranges::any_of(scan.point(row), [](double value) { return std::abs(value) > farthest; }))
      continue;
    seen[own] = true;
    rows.push_back(row);
  }
  return rows;
}

}  // namespace

Square square_of(const PointCache::Block& block) {
  return {block.place.file, std::floor(block.place.x / 2), std::floor(block.place.y / 2)};
}

double choose_cell(Context& context, const std::vector<LabelledFile>& files) {
  const int64_t count = std::min(std::ssize(files), files_that_suggest);
  std::vector<double> cells;
  for (int64_t index = 0; index < count; ++index) {
    read_labelled(context, files[index * files.size() / count], {}, points_per_batch,
                  [&](const LabelledBatch& batch) {
                    const Array<double> points = in_metres(batch.scan());
                    cells.push_back(suggest_cell(context, points));
                    return false;
                  });
  }
  std::ranges::sort(cells);
  return cells.empty() ? 1 : cells[cells.size() / 2];
}

TrainingData::TrainingData(const std::filesystem::path& folder, const ModelInfo& model)
    : model_(model),
      cache_(folder, model.input_radius / 2, std::ssize(model.features)),
      moments_(model.features.size()) {
  for (InputFeature& feature : model_.features) feature = {feature.name};
}

void TrainingData::add(Context& context, const LabelledFile& file, const TrainingOptions& options,
                       bool for_validation) {
  begin_file(for_validation);
  const auto earlier_sets = static_cast<int32_t>(code_sets_.size());
  for (const auto& [code, set] : file.one_of) code_sets_.push_back(set);
  const int64_t points =
      read_labelled(context, file, options, points_per_batch, [&](const LabelledBatch& batch) {
        all_las_ = all_las_ && batch.cloud.has_las_classes();
        std::vector<int32_t> codes = batch.codes;
        for (int32_t& code : codes) code -= code < -1 ? earlier_sets : 0;
        if (airborne::is_airborne(model_)) {
          const Scan positions = batch.scan();
          const Array<float> features =
              airborne::measure(state_of(context).threads, positions,
                                airborne::signals_of(state_of(context).threads, batch.cloud));
          add(context, Scan(positions, features), codes);
        } else {
          add(context, batch.scan(model_), codes);
        }
        return true;
      });
  if (points == 0) state_of(context).warn(file.path.string() + " has no points");
}

void TrainingData::begin_file(bool for_validation) {
  ++files_;
  if (!for_validation) training_files_ = files_;
}

void TrainingData::add(Context& context, const Scan& scan, std::span<const int32_t> codes) {
  const std::vector<int32_t> rows = thinned_rows(context, scan, model_.cell / cached_points_per_cell);
  cache_.add(files_ - 1, scan, codes, rows);
  if (files_ > training_files_) return;
  for (const int32_t code : codes) ++points_by_code_[code];
  std::vector<float> features(moments_.size());
  for (const int32_t row : rows) {
    scan.write_features(row, features.data());
    for (size_t column = 0; column < features.size(); ++column) {
      Moments& moments = moments_[column];
      const double difference = features[column] - moments.mean;
      moments.low = std::min<double>(moments.low, features[column]);
      moments.high = std::max<double>(moments.high, features[column]);
      moments.mean += difference / ++moments.count;
      moments.squares += difference * (features[column] - moments.mean);
    }
  }
}

std::vector<ClassGroup> TrainingData::common_codes() const {
  int64_t total = 0;
  for (const auto& [code, count] : points_by_code_) total += code < 0 ? 0 : count;
  std::vector<ClassGroup> classes;
  std::map<int32_t, int64_t> counts = points_by_code_;
  for (const std::vector<int32_t>& set : code_sets_) {
    for (const int32_t code : set) counts[code] = enough_class_points;
  }
  for (const auto& [code, count] : counts) {
    const bool common = count >= enough_class_points ||
                        static_cast<double>(count) >= enough_class_share * static_cast<double>(total);
    if (code >= 0 && common) classes.push_back({{code}});
  }
  return classes;
}

void TrainingData::standardize(std::vector<InputFeature>& features) const {
  for (size_t column = 0; column < features.size(); ++column) {
    InputFeature& feature = features[column];
    const Moments& moments = moments_[column];
    if (feature.name == "1" || feature.scale != 1 || feature.offset != 0) continue;
    if (sphere_axis(feature) >= 0) {
      feature.scale = 2 / model_.input_radius;
      continue;
    }
    if (moments.squares > 0) feature.scale = std::sqrt(moments.count / moments.squares);
    feature.offset = -moments.mean * feature.scale;
  }
}

void TrainingData::note_ranges(std::vector<InputFeature>& features) const {
  for (size_t column = 0; column < features.size(); ++column) {
    const Moments& moments = moments_[column];
    if (moments.count == 0 || field_features({.features = {features[column]}}).empty()) continue;
    const double reach = 3 * std::sqrt(moments.squares / moments.count);
    features[column].range = {std::max(moments.low, moments.mean - reach),
                              std::min(moments.high, moments.mean + reach)};
  }
}

int32_t TrainingData::class_of(int32_t code) const {
  const int32_t label = label_of(code);
  return label < 0 || code < 0 ? -1 : label % static_cast<int32_t>(classes_.size());
}

int32_t TrainingData::label_of(int32_t code) const {
  if (code < -1) return first_set_label() + set_code(code);
  const auto found = label_of_.find(code);
  return found == label_of_.end() ? -1 : found->second;
}

void TrainingData::weigh(const std::map<int32_t, double>& code_weights) {
  std::set<double, std::greater<>> different{1};
  for (const auto& [code, weight] : code_weights) {
    require(label_of_.contains(code), "code {} has a weight, but is in no class", code);
    different.insert(weight);
  }
  weights_.assign(different.begin(), different.end());
  for (auto& [code, label] : label_of_) {
    const double weight = code_weights.contains(code) ? code_weights.at(code) : 1;
    label += static_cast<int32_t>(classes_.size() * (std::ranges::find(weights_, weight) - weights_.begin()));
  }
}

void TrainingData::label_codes() {
  label_of_ = classes_by_code(classes_);
  ModelInfo model = model_;
  model.classes.clear();
  for (const ClassGroup& group : classes_) model.classes.push_back({group.codes[0]});
  // Labelling tells these apart by their height, so the network need not.
  if (airborne::has_asprs_classes(model)) {
    label_of_[high_noise_code] = label_of_[low_noise_code];
    if (airborne::splits_vegetation(model))
      label_of_[low_vegetation_code] = label_of_[medium_vegetation_code] = label_of_[high_vegetation_code];
  }
  for (const std::vector<int32_t>& codes : code_sets_) {
    std::set<int32_t> members;
    for (const int32_t code : codes) {
      require(label_of_.contains(code), "points are said to have one of the codes {}, but {} is in no class",
              fmt::join(codes, ", "), code);
      members.insert(label_of_[code]);
    }
    class_sets_.emplace_back(members.begin(), members.end());
  }
}

void TrainingData::divide(std::vector<ClassGroup> classes, double hold_out) {
  classes_ = std::move(classes);
  label_codes();
  const bool has_validation_files = files_ > training_files_;
  using Counts = std::map<int32_t, int64_t>;
  std::map<Square, Counts> candidates;
  Counts totals;
  int64_t total = 0;
  for (const PointCache::Block& block : cache_.blocks()) {
    if (has_validation_files && block.place.file < training_files_) continue;
    for (const auto& [code, count] : block.codes) {
      if (class_of(code) < 0) continue;
      candidates[square_of(block)][class_of(code)] += count;
      totals[class_of(code)] += count;
      total += count;
    }
  }
  if (has_validation_files && total == 0)
    fail(ErrorCode::invalid_file, "the validation files have no point of any class");

  // The order is not the seed's, so that runs can be compared.
  std::vector<Square> order;
  order.reserve(candidates.size());
  for (const auto& [square, counts] : candidates) order.push_back(square);
  Random random(0);
  for (int64_t i = 1; i < std::ssize(order); ++i) std::swap(order[i], order[random.below(i + 1)]);

  Counts taken;
  for (const Square& square : order) {
    if (validation_squares_.size() == max_validation_squares) break;
    if (!has_validation_files) {
      if (held_out_share_ >= hold_out) break;
      // Most of each class must be left to train on.
      const Counts& counts = candidates[square];
      const auto takes_too_much = [&](const auto& entry) {
        return static_cast<double>(taken[entry.first] + entry.second) >
               std::sqrt(hold_out) * static_cast<double>(totals[entry.first]);
      };
      if (std::ranges::any_of(counts, takes_too_much)) continue;
      for (const auto& [index, count] : counts) {
        taken[index] += count;
        held_out_share_ += static_cast<double>(count) / static_cast<double>(total);
      }
      held_out_.insert(square);
    }
    validation_squares_.push_back(square);
  }
}

}  // namespace kpconv
