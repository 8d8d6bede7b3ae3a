#pragma once

#include <kpconv/cloud.hpp>

namespace kpconv::io {

/// Throws `model_mismatch`, with the way out, for degrees and geocentric coordinates: those that the units
/// state or, if the units are only assumed, that the points look like.
void check_map_coordinates(View<const double> points, const Units& units);

}  // namespace kpconv::io
