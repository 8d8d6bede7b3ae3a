#include "io/crs/epsg.hpp"

#include <algorithm>
#include <cmath>

namespace kpconv::io {
namespace {

enum Kind { lengths, degrees, geocentric };

/// Metres in a unit, or 0 without such an axis. Those of a depth are negative.
struct System {
  Kind kind;
  double horizontal;
  double vertical;
};

/// Consecutive codes of one of the `systems`.
struct Run {
  int16_t first;
  int16_t last;
  int16_t system;
};

struct Length {
  int code;
  double metres;
};

#include "io/crs/epsg_table.inc"

/// The database rounds this ratio.
double exact(double metres) { return std::abs(metres - survey_foot) < 1e-14 ? survey_foot : metres; }

}  // namespace

StatedUnits units_of_epsg_system(double code) {
  const Run* const run =
      std::ranges::lower_bound(runs, code, {}, [](const Run& it) { return it.last + 0.0; });
  if (run == std::end(runs) || !(run->first <= code)) return {};
  const System& system = systems[run->system];
  StatedUnits stated{.degrees = system.kind == degrees,
                     .geocentric = system.kind == geocentric,
                     .depth = system.vertical < 0};
  if (system.horizontal != 0) stated.horizontal = exact(system.horizontal);
  if (system.vertical != 0) stated.vertical = exact(std::abs(system.vertical));
  return stated;
}

std::optional<double> length_of_epsg_unit(double code) {
  const Length* const found = std::ranges::find(lengths_by_code, code, &Length::code);
  return found == std::end(lengths_by_code) ? std::nullopt : std::optional(exact(found->metres));
}

}  // namespace kpconv::io
