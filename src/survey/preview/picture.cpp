#include "survey/preview/picture.hpp"

#include <stb_easy_font.h>

#include <algorithm>
#include <string>

namespace kpconv::io {
namespace {

std::string printable(std::string_view text) {
  std::string shown(text);
  std::ranges::replace_if(
      shown, [](unsigned char letter) { return letter < ' ' || letter > '~'; }, '?');
  return shown;
}

}  // namespace

void Picture::fill(int left, int top, int across, int down, const Color& color) {
  for (int y = std::max(top, 0); y < std::min(top + down, height); ++y) {
    for (int x = std::max(left, 0); x < std::min(left + across, width); ++x)
      std::ranges::copy(color, &rgb[3 * (size_t{1} * y * width + x)]);
  }
}

void Picture::write(int left, int top, std::string_view text, int zoom) {
  // stb gives each stroke as a rectangle: four corners of x, y, z and a colour.
  using Stroke = std::array<std::array<float, 4>, 4>;
  constexpr size_t max_strokes_in_a_letter = 16;
  std::vector<Stroke> strokes(max_strokes_in_a_letter * text.size());
  strokes.resize(stb_easy_font_print(0, 0, printable(text).data(), nullptr, strokes.data(),
                                     static_cast<int>(strokes.size() * sizeof(Stroke))));
  for (const Stroke& stroke : strokes) {
    const auto at = [&](int corner, int axis) { return zoom * static_cast<int>(stroke[corner][axis]); };
    fill(left + at(0, 0), top + at(0, 1), at(2, 0) - at(0, 0), at(2, 1) - at(0, 1), {0, 0, 0});
  }
}

int Picture::width_of(std::string_view text) { return stb_easy_font_width(printable(text).data()); }

}  // namespace kpconv::io
