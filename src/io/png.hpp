#pragma once

#include "io/bytes.hpp"
#include "io/picture.hpp"

namespace kpconv::io {

Bytes as_png(const Picture& picture);

}  // namespace kpconv::io
