#pragma once

#include <algorithm>

#include "core/fail.hpp"
#include "io/field.hpp"
#include "pipeline/scan.hpp"

namespace kpconv {

/// A file need not say that it is in degrees. Taken as metres, it is a needle within the range of longitudes.
class DegreeCheck {
 public:
  void include(const Position& point) {
    for (int axis = 0; axis < 3; ++axis) ranges_[axis].include(point[axis]);
    ++points_;
  }

  /// Throws `model_mismatch` if the points look like that, and neither the file nor the user gave a unit.
  void finish(const Cloud& header, const ReadOptions& reading) const {
    if (reading.units || !header.crs().empty() || points_ < 100) return;
    const auto& [x, y, z] = ranges_;
    const double across = std::max(x.high - x.low, y.high - y.low);
    if (x.within(-180, 360) && y.within(-90, 90) && across > 0 && across < 0.2 &&
        z.high - z.low > 100 * across) {
      fail(ErrorCode::model_mismatch,
           "the coordinates seem to be in degrees; project the cloud first, or give '--units m' if they are "
           "metres");
    }
  }

 private:
  std::array<io::Range, 3> ranges_;
  int64_t points_ = 0;
};

}  // namespace kpconv
