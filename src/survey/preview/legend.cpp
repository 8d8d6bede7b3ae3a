#include "survey/preview/legend.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace kpconv::preview {
namespace {

using io::Picture;

constexpr int min_width = 400;
constexpr size_t max_entries = 60;
constexpr size_t max_letters = 40;
constexpr io::Color black{0, 0, 0};
constexpr io::Color white{255, 255, 255};

/// The largest of 1, 2 or 5 times a power of ten that is no larger.
double round_length(double maximum) {
  const double power = std::pow(10, std::floor(std::log10(maximum)));
  return power * (maximum >= 5 * power ? 5 : maximum >= 2 * power ? 2 : 1);
}

void draw_scale_bar(Picture& picture, int left, int top, int zoom, double metres_in_a_pixel) {
  const double metres = round_length(metres_in_a_pixel * picture.width / 3);
  const auto length = static_cast<int>(std::lround(metres / metres_in_a_pixel));
  picture.fill(left, top + 2 * zoom, length, 5 * zoom, black);
  picture.fill(left + length / 2, top + 3 * zoom, length - length / 2 - zoom, 3 * zoom, white);
  picture.write(left + length + 4 * zoom, top + zoom,
                metres < 1000 ? fmt::format("{:g} m", metres) : fmt::format("{:g} km", metres / 1000), zoom);
}

}  // namespace

Picture with_legend(const Picture& map, double metres_in_a_pixel, std::vector<LegendEntry> entries) {
  if (entries.size() > max_entries) {
    entries[max_entries - 1] = {white, fmt::format("and {} more", entries.size() - max_entries + 1)};
    entries.resize(max_entries);
  }
  const int width = std::max(map.width, min_width);
  const int zoom = std::max(1, (width + 200) / 400);
  const int line = (Picture::line_height + 2) * zoom;
  const int margin = 6 * zoom;

  std::vector<std::array<int, 2>> places;
  std::array next{margin, map.height + margin + line};
  for (LegendEntry& entry : entries) {
    entry.text.resize(std::min(entry.text.size(), max_letters));
    const int length = line + Picture::width_of(entry.text) * zoom;
    if (next[0] > margin && next[0] + length > width) next = {margin, next[1] + line};
    places.push_back(next);
    next[0] += length + 2 * margin;
  }

  Picture picture(width, next[1] + line + margin / 2);
  const std::ptrdiff_t row = std::ptrdiff_t{3} * map.width;
  for (int y = 0; y < map.height; ++y)
    std::copy_n(map.rgb.begin() + y * row, row, &picture.rgb[size_t{3} * y * width]);
  draw_scale_bar(picture, margin, map.height + margin, zoom, metres_in_a_pixel);
  for (size_t index = 0; index < entries.size(); ++index) {
    const auto [left, top] = places[index];
    picture.fill(left, top, 10 * zoom, 10 * zoom, entries[index].color);
    picture.write(left + line, top + zoom, entries[index].text, zoom);
  }
  return picture;
}

}  // namespace kpconv::preview
