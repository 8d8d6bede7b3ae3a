#pragma once

#include <optional>

#include <kpconv/cloud.hpp>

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

}  // namespace kpconv::io
