#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <kpconv/cloud.hpp>

#include "io/bytes.hpp"

namespace kpconv::io {

constexpr double foot = 0.3048;
constexpr double survey_foot = 1200.0 / 3937;

/// What a description of a coordinate reference system says of its units, in metres.
struct StatedUnits {
  std::optional<double> horizontal;
  std::optional<double> vertical;
  bool degrees = false;
  bool geocentric = false;
  bool depth = false;

  bool has_horizontal() const { return horizontal || degrees; }
  /// Takes what is missing here from `other`.
  void complete_from(const StatedUnits& other);
  /// Heights without a unit of their own share that of x and y.
  Units units() const;
};

/// Reads WKT 1 or 2, or a code such as "EPSG:2263+5703". Other text states nothing.
StatedUnits units_of_wkt(std::string_view wkt);

/// Reads a GeoTIFF key directory and the doubles that it points to.
StatedUnits units_of_geo_keys(ByteSpan directory, ByteSpan doubles);

/// "EPSG:26915", or with a vertical system "EPSG:26915+5703". Empty if the keys give no code.
std::string code_of_geo_keys(ByteSpan directory);

/// EPSG's code for the horizontal system of WKT or of a code, or 0 if it gives none.
int horizontal_code(std::string_view crs);

}  // namespace kpconv::io
