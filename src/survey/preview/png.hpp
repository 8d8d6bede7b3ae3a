#pragma once

#include "io/bytes.hpp"
#include "survey/preview/picture.hpp"

namespace kpconv::io {

Bytes as_png(const Picture& picture);

}  // namespace kpconv::io
