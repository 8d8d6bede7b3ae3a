#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace kpconv::io {

using Color = std::array<int, 3>;

/// Pixels count from the top left corner. What is drawn outside the picture is cut off.
struct Picture {
  /// A white one.
  Picture(int across, int down) : width(across), height(down), rgb(size_t{3} * across * down, 255) {}

  void fill(int left, int top, int across, int down, const Color& color);
  /// In black, `line_height * zoom` pixels high. The font has ASCII alone, and shows "?" for other bytes.
  void write(int left, int top, std::string_view text, int zoom);

  static constexpr int line_height = 12;
  static int width_of(std::string_view text);

  int width;
  int height;
  std::vector<std::uint8_t> rgb;  ///< Row by row, from the top.
};

}  // namespace kpconv::io
