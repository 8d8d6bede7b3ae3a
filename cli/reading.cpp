#include "reading.hpp"

#include <map>

#include "lists.hpp"

namespace kpconv::cli {
namespace {

double metres_in(const std::string& unit) {
  const std::map<std::string, double> named{
      {"m", 1}, {"cm", 0.01}, {"mm", 0.001}, {"ft", 0.3048}, {"us-ft", 1200.0 / 3937}};
  if (named.contains(unit)) return named.at(unit);
  const bool is_number = unit.find_first_not_of("0123456789.e-") == std::string::npos;
  const double metres = is_number ? parse_number<double>(unit, "--units") : 0;
  if (metres <= 0)
    throw WrongCall(fmt::format("--units: '{}' is not m, cm, mm, ft, us-ft or a length in metres", unit));
  return metres;
}

}  // namespace

ReadOptions read_options(const ReadArguments& arguments) {
  ReadOptions options;
  const std::vector<std::string> units = split_list(arguments.units, ',', "--units");
  if (units.size() > 2) throw WrongCall("--units takes one unit, or one for x and y and one for z");
  if (!units.empty()) options.units = Units{metres_in(units.front()), metres_in(units.back())};
  options.columns = split_list(arguments.columns, ',', "--columns");
  for (const char axis : {'x', 'y', 'z'}) {
    const auto is_axis = [&](const std::string& name) {
      return name.size() == 1 && std::tolower(static_cast<unsigned char>(name[0])) == axis;
    };
    if (!options.columns.empty() &&
        std::count_if(options.columns.begin(), options.columns.end(), is_axis) != 1)
      throw WrongCall(fmt::format("--columns must name {} once, as in id,x,y,z", axis));
  }
  if (!arguments.decimal.empty()) options.decimal_mark = arguments.decimal == "comma" ? ',' : '.';
  options.class_field = arguments.truth_field;
  return options;
}

}  // namespace kpconv::cli
