#pragma once

/// What EPSG's codes say of units.

#include "io/crs/stated_units.hpp"

namespace kpconv::io {

/// Of a coordinate reference system. An unknown code states nothing.
StatedUnits units_of_epsg_system(double code);

/// In metres.
std::optional<double> length_of_epsg_unit(double code);

}  // namespace kpconv::io
