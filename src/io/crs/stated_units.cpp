#include "io/crs/stated_units.hpp"

namespace kpconv::io {

void StatedUnits::complete_from(const StatedUnits& other) {
  if (!vertical) {
    vertical = other.vertical;
    depth = other.depth;
  }
  if (has_horizontal()) return;
  horizontal = other.horizontal;
  degrees = other.degrees;
  geocentric = other.geocentric;
}

Units StatedUnits::units() const {
  return {horizontal.value_or(1), (depth ? -1 : 1) * vertical.value_or(horizontal.value_or(1)), degrees,
          geocentric, !has_horizontal() && !geocentric};
}

}  // namespace kpconv::io
