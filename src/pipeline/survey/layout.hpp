#pragma once

/// How a survey's files lie to each other.

#include <optional>
#include <vector>

#include <kpconv/survey.hpp>

#include "pipeline/squares.hpp"

namespace kpconv::survey {

/// A sample of the ground that a file's points cover: the lowest hashes of its occupied small squares. Two
/// files' samples pick the same squares where they overlap.
struct Footprint {
  std::vector<uint32_t> hashes;  ///< Ascending.

  /// `cell` is the model's.
  void add(View<const double> points, double cell);
  /// Whether they have more ground in common than a border. Also if the samples are too small to tell.
  bool overlaps(const Footprint& other) const;
};

struct Layout {
  /// For each file. Files of one group are labelled as one cloud.
  std::vector<int> groups;
  /// The files, with those that share tiles near each other, so that few points wait at a time.
  std::vector<int> order;
  /// Files that were kept apart from an earlier one that they lie on, with that one.
  std::vector<std::pair<int, int>> stacked;
};

/// A file with an empty box is joined to none. A footprint is asked for, once, only where boxes leave a
/// doubt.
Layout lay_out(const std::vector<Box>& boxes, Joining joining,
               const std::function<Footprint(int)>& footprint_of);

}  // namespace kpconv::survey
