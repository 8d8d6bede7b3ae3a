#pragma once

#include <string>
#include <string_view>

#include "io/bytes.hpp"
#include "io/crs/stated_units.hpp"

namespace kpconv::io {

/// Reads WKT 1 or 2, or a code such as "EPSG:2263+5703". Other text states nothing.
StatedUnits units_of_wkt(std::string_view wkt);

/// Reads a GeoTIFF key directory and the doubles that it points to.
StatedUnits units_of_geo_keys(ByteSpan directory, ByteSpan doubles);

/// "EPSG:26915", or with a vertical system "EPSG:26915+5703". Empty if the keys give no code.
std::string code_of_geo_keys(ByteSpan directory);

/// EPSG's code for the horizontal system of WKT or of a code, or 0 if it gives none.
int horizontal_code(std::string_view crs);

}  // namespace kpconv::io
