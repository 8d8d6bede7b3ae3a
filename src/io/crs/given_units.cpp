#include "io/crs/given_units.hpp"

#include <cmath>
#include <map>

#include "core/fail.hpp"
#include "io/crs/stated_units.hpp"
#include "io/strings.hpp"

namespace kpconv {
namespace {

double metres_in(std::string_view unit) {
  const std::map<std::string_view, double> named{
      {"m", 1}, {"cm", 0.01}, {"mm", 0.001}, {"ft", io::foot}, {"us-ft", io::survey_foot}};
  const double metres = named.contains(unit) ? named.at(unit) : io::parse_number(unit).value_or(0);
  require(metres > 0 && std::isfinite(metres), "'{}' is not m, cm, mm, ft, us-ft or a length in metres",
          unit);
  return metres;
}

}  // namespace

Units parse_units(const std::string& text) {
  const std::string_view all = text;
  const size_t comma = all.find(',');
  require(comma == all.rfind(','), "give one unit, or one for x and y and one for z, not '{}'", text);
  return {metres_in(io::trimmed(all.substr(0, comma))), metres_in(io::trimmed(all.substr(comma + 1)))};
}

void io::check_units(const Units& given) {
  for (const double metres : {given.horizontal, given.vertical})
    require(std::isfinite(metres) && metres > 0, "a unit must be a positive length, not {} m", metres);
}

Units io::overridden(const Units& stated, const Units& given) {
  Units units = given;
  units.vertical = std::copysign(given.vertical, stated.vertical);
  units.geocentric |= stated.geocentric;
  return units;
}

}  // namespace kpconv
