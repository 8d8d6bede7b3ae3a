#pragma once

#include <string>
#include <vector>

#include "survey/preview/picture.hpp"

namespace kpconv::preview {

struct LegendEntry {
  io::Color color;
  std::string text;
};

/// The map, with a scale bar and a legend below it. Its top left corner stays where it is.
io::Picture with_legend(const io::Picture& map, double metres_in_a_pixel, std::vector<LegendEntry> entries);

}  // namespace kpconv::preview
