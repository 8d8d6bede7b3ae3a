#pragma once

#include <cstdint>
#include <vector>

#include "io/bytes.hpp"

namespace kpconv::io {

struct Picture {
  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> rgb;  ///< Row by row, from the top.
};

Bytes as_png(const Picture& picture);

}  // namespace kpconv::io
