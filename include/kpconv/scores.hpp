#pragma once

/// How well predicted labels match true ones. The rules of <kpconv/kpconv.hpp> hold.

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <kpconv/export.hpp>

namespace kpconv {

class Cloud;

/// The codes that count as one class. The first stands for it.
struct ClassGroup {
  std::vector<std::int32_t> codes;
  std::string name;  ///< May be empty.
};

/// What LAS calls a class, such as "ground" for 2. Empty for a code that it leaves to users or reserves.
KPCONV_API std::string las_class_name(std::int32_t code);

/// The codes in a cloud's `class_field`, with -1 for NaN, such as an empty cell. Throws `invalid_file` if it
/// has none, or another value is no whole number.
KPCONV_API std::vector<std::int32_t> labels_of(const Cloud& cloud);

/// The points of each pair of a true and a predicted code. Counting several files into one pools them.
using LabelCounts = std::map<std::pair<std::int32_t, std::int32_t>, std::int64_t>;

/// Adds each point's pair of codes to `counts`. Throws `invalid_argument` if the sizes differ.
KPCONV_API void count_labels(const std::vector<std::int32_t>& truth,
                             const std::vector<std::int32_t>& predicted, LabelCounts& counts);

/// One class's counts of points, and its scores.
struct ClassScore {
  ClassGroup group;
  std::int64_t truth = 0;
  std::int64_t predicted = 0;
  std::int64_t correct = 0;
  /// The row of the confusion matrix: this class's points by predicted class, and last those of no class.
  std::vector<std::int64_t> predicted_as;

  // From 0 to 1, or NaN where there is nothing to divide by.
  double iou = 0;
  double precision = 0;
  double recall = 0;
};

/// The scores of all classes, in the order given.
struct Scores {
  std::vector<ClassScore> classes;
  std::int64_t scored_points = 0;
  double mean_iou = 0;  ///< Over the classes that have an IoU; NaN if none has.
};

/// Scores the counts. Points whose true code is in no class are left out. Throws `invalid_argument` if a code
/// is in two.
KPCONV_API Scores score(const LabelCounts& counts, const std::vector<ClassGroup>& classes);

}  // namespace kpconv
