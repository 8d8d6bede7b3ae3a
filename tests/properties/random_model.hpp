#pragma once

#include "properties/cases.hpp"

namespace kpconv::test {

/// Each further level doubles it.
constexpr double finest_cell = 0.25;

struct Wishes {
  bool group_norms = true;  ///< They let the clouds of a batch see each other.
  int finest_limit = 0;     ///< The neighbour limit of the input's level, or 0 for any.
  bool segmentation = false;
};

/// A U-net of up to three levels, with random layers, widths and options.
Model random_model(Dice& dice, const Wishes& wishes = {});

}  // namespace kpconv::test
