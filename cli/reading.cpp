#include "reading.hpp"

#include <kpconv/error.hpp>

#include "lists.hpp"

namespace kpconv::cli {

ReadOptions read_options(const ReadArguments& arguments) {
  ReadOptions options;
  try {
    if (!arguments.units.empty()) options.units = parse_units(arguments.units);
  } catch (const Error& error) {
    throw WrongCall(fmt::format("--units: {}", error.what()));
  }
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
