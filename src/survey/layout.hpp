#pragma once

/// How a survey's files lie to each other.

#include <optional>
#include <vector>

#include <kpconv/survey.hpp>

#include "label/tiles/squares.hpp"

namespace kpconv::survey {

struct Layout {
  /// For each file. Files of one group are labelled as one cloud.
  std::vector<int> groups;
  /// The files, with those that share tiles near each other, so that few points wait at a time.
  std::vector<int> order;
  /// Files that were kept apart from an earlier rival, with that one.
  std::vector<std::pair<int, int>> stacked;
};

/// A file with an empty box is joined to none. `Joining::adjacent` keeps rivals apart.
Layout lay_out(const std::vector<Box>& boxes, Joining joining,
               const std::function<bool(int, int)>& are_rivals);

}  // namespace kpconv::survey
