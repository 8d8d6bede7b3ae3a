#pragma once

/// What training knows of its files: their points, the classes, and which areas are for validation.

#include <cmath>
#include <set>

#include <kpconv/training.hpp>

#include "train/data/point_cache.hpp"

namespace kpconv {

/// Two by two blocks of the cache, as wide as the input radius.
using Square = PointCache::Place;
Square square_of(const PointCache::Block& block);

/// The median of the cells that a few of the files suggest, in metres.
double choose_cell(Context& context, const std::vector<LabelledFile>& files);

class TrainingData {
 public:
  /// `model` gives the cell, the input radius and the features' names.
  TrainingData(const std::filesystem::path& folder, const ModelInfo& model);

  /// All training files come before the validation files.
  void add(Context& context, const LabelledFile& file, const TrainingOptions& options, bool for_validation);

  /// The same in parts, for points that are in memory already. `scan` has the features unscaled.
  void begin_file(bool for_validation);
  void add(Context& context, const Scan& scan, std::span<const int32_t> codes);

  /// The codes that deserve a class when the user names none.
  std::vector<ClassGroup> common_codes() const;

  /// Gives each field that has no scaling yet a mean of 0 and a variance of 1.
  void standardize(std::vector<InputFeature>& features) const;

  /// Gives each field the range of its values, without outliers.
  void note_ranges(std::vector<InputFeature>& features) const;

  /// Fixes the classes, and then the squares to validate on.
  void divide(std::vector<ClassGroup> classes, double hold_out);

  /// Throws for a code that is in no class.
  void weigh(const std::map<int32_t, double>& code_weights);

  /// The different weights of the codes, heaviest first.
  const std::vector<double>& weights() const { return weights_; }

  /// The classes of each set of codes that the files name. Its label is its index plus `first_set_label`.
  std::span<const std::vector<int32_t>> class_sets() const { return class_sets_; }
  int32_t first_set_label() const { return static_cast<int32_t>(classes_.size() * weights_.size()); }

  /// The index of the code's class, plus the number of classes for each heavier weight; -1 if it is ignored.
  /// A cell takes the lowest label on a tie, which is then the heaviest.
  int32_t label_of(int32_t code) const;

  const PointCache& cache() const { return cache_; }
  const std::vector<ClassGroup>& classes() const { return classes_; }
  int32_t class_of(int32_t code) const;  ///< -1 if it is ignored, or stands for a set.
  bool is_in_a_set(int32_t code) const {
    return std::ranges::any_of(code_sets_,
                               [&](const auto& set) { return std::ranges::count(set, code) > 0; });
  }
  bool all_las() const { return all_las_; }
  const std::map<int32_t, int64_t>& points_by_code() const { return points_by_code_; }
  double held_out_share() const { return held_out_share_; }
  const std::vector<Square>& validation_squares() const { return validation_squares_; }
  bool trains_on(const PointCache::Block& block) const {
    return block.place.file < training_files_ && !held_out_.contains(square_of(block));
  }

 private:
  struct Moments {
    double count = 0;
    double mean = 0;
    double squares = 0;  ///< Of the differences from the mean.
    double low = HUGE_VAL;
    double high = -HUGE_VAL;
  };

  void label_codes();

  ModelInfo model_;
  PointCache cache_;
  int files_ = 0;
  int training_files_ = 0;
  std::map<int32_t, int64_t> points_by_code_;  ///< Of the training files, before thinning.
  std::vector<Moments> moments_;

  bool all_las_ = true;
  std::vector<std::vector<int32_t>> code_sets_;

  std::vector<ClassGroup> classes_;
  std::vector<std::vector<int32_t>> class_sets_;
  std::vector<double> weights_{1};
  std::map<int32_t, int32_t> label_of_;
  std::set<Square> held_out_;
  double held_out_share_ = 0;
  std::vector<Square> validation_squares_;
};

}  // namespace kpconv
