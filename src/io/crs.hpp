#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <kpconv/cloud.hpp>

#include "io/bytes.hpp"

namespace kpconv::io {

/// What a description of a coordinate reference system says of its units, in metres.
struct StatedUnits {
  std::optional<double> horizontal;
  std::optional<double> vertical;
  bool degrees = false;

  bool has_horizontal() const { return horizontal || degrees; }
  /// Takes what is missing here from `other`.
  void complete_from(const StatedUnits& other);
  /// Heights without a unit of their own share that of x and y.
  Units units() const;
};

/// Reads WKT 1 or 2. Text that is neither states nothing.
StatedUnits units_of_wkt(std::string_view wkt);

/// Reads a GeoTIFF key directory and the doubles that it points to.
StatedUnits units_of_geo_keys(ByteSpan directory, ByteSpan doubles);

/// "EPSG:26915", or with a vertical system "EPSG:26915+5703". Empty if the keys give no code.
std::string code_of_geo_keys(ByteSpan directory);

}  // namespace kpconv::io
