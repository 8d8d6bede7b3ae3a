#include "io/text/columns.hpp"

#include <fmt/ranges.h>

#include "io/strings.hpp"

namespace kpconv::io {
namespace {

constexpr const char* columns_advice = "name the columns with --columns, such as --columns id,x,y,z";

/// Each axis's names, the surest first.
constexpr std::array<std::string_view, 3> axis_names{"x easting east e longitude lon long",
                                                     "y northing north n latitude lat",
                                                     "z elevation elev height altitude alt h"};

/// "Z (m)" gives "z" and "m".
std::pair<std::string, std::string> name_and_unit(std::string_view name) {
  const size_t bracket = std::min(name.find_first_of("(["), name.size());
  const std::string_view unit = name.substr(std::min(bracket + 1, name.size()));
  return {lower_case(trimmed(name.substr(0, bracket))), lower_case(unit.substr(0, unit.find_first_of(")]")))};
}

/// Of a unit as people write it, in lower case and among words such as "NAVD88".
std::optional<double> metres_in(std::string unit) {
  std::ranges::replace_if(
      unit, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
  const auto has = [&](std::string_view spellings) {
    while (!spellings.empty()) {
      if (fmt::format(" {} ", unit).find(fmt::format(" {} ", take_word(spellings))) != std::string::npos)
        return true;
    }
    return false;
  };
  if (unit == "in") return 0.0254;
  if (has("ftus usft sft")) return survey_foot;
  if (has("ft ift feet foot")) return has("us survey") ? survey_foot : foot;
  constexpr std::array<std::pair<std::string_view, double>, 7> others{
      {{"m masl metre metres meter meters", 1},
       {"cm centimetres centimeters", 0.01},
       {"mm millimetres millimeters", 0.001},
       {"dm", 0.1},
       {"km kilometres kilometers", 1000},
       {"yd yards", 0.9144},
       {"inch inches", 0.0254}}};
  for (const auto& [spellings, metres] : others) {
    if (has(spellings)) return metres;
  }
  return std::nullopt;
}

/// A short name in full, unless another column has that.
std::string standard_name(const std::string& name, const TableHeader& header) {
  constexpr std::array<std::array<std::string_view, 2>, 5> short_names{
      {{"r", "red"}, {"g", "green"}, {"b", "blue"}, {"i", "intensity"}, {"class", class_name}}};
  for (const auto& [brief, full] : short_names) {
    const auto is_full = [wanted = full](const std::string& other) { return same_name(other, wanted); };
    if (same_name(name, brief) && std::ranges::none_of(header.names, is_full)) return std::string(full);
  }
  return name;
}

class ColumnNamer {
 public:
  ColumnNamer(const Input& input, const Cells& units, const std::vector<Cells>& rows, TableLayout& layout)
      : input_(input), file_(input.file), units_(units), rows_(rows), layout_(layout) {}

  void name(const std::optional<TableHeader>& header) {
    std::vector<std::string>& names = layout_.names;
    const size_t columns = header ? header->names.size() : rows_.empty() ? 0 : rows_[0].size();
    if (columns > max_columns) reject(file_, "has more than {} columns", max_columns);
    if (!input_.options.columns.empty()) {
      take_names(given_header(columns));
      if (header) take_further_names(*header);
      names.resize(std::max(columns, names.size()), "_");
    } else if (header && header->names_axes()) {
      take_names(*header);
    } else {
      // With blanks between the columns, a title can have as many words.
      if (header && header->separator != ' ')
        reject(file_, "has a header that does not name x, y and z: {}; {}", excerpt(header->line),
               columns_advice);
      if (header)
        warn(
            fmt::format("has a first line that does not name x, y and z, {}, so they are taken to come first",
                        excerpt(header->line)));
      guess_names(columns);
    }
  }

 private:
  TableHeader given_header(size_t columns) const {
    TableHeader given("", ' ');
    given.names = input_.options.columns;
    require(given.names_axes(), "the columns must include x, y and z, and they are {}",
            fmt::join(given.names, ","));
    if (columns != 0 && given.names.size() > columns)
      reject(file_, "has {} columns, but --columns names {}", columns, given.names.size());
    return given;
  }

  void take_names(const TableHeader& header) {
    std::vector<std::string>& names = layout_.names;
    names.resize(header.names.size());
    for (int axis = 0; axis < 3; ++axis) {
      const size_t column = header.find_axis(axis).value_or(0);
      const auto [name, unit] = name_and_unit(header.names[column]);
      const auto is_namesake = [&, &name = name](const std::string& other) {
        return name_and_unit(other).first == name;
      };
      if (std::count_if(header.names.begin(), header.names.end(), is_namesake) > 1)
        reject(file_, "has several columns called {}; {}", excerpt(name), columns_advice);
      names[column] = "xyz"[axis];
      layout_.units.degrees |= name.starts_with("lon");
      if (name.starts_with('l') || input_.options.units) continue;
      const std::string below = column < units_.size() ? lower_case(unquoted(units_[column])) : "";
      take_unit(axis, !unit.empty()                    ? unit
                      : below.find_first_of("([") == 0 ? name_and_unit(below).second
                                                       : below);
    }
    TakenNames taken{"x", "y", "z"};
    for (size_t i = 0; i < names.size(); ++i) {
      const std::string& name = header.names[i];
      if (!names[i].empty()) continue;
      const std::string wanted = name.empty() ? fmt::format("column_{}", i + 1) : standard_name(name, header);
      names[i] = name == "_" ? name : taken.claim(wanted);
    }
  }

  void take_unit(int axis, const std::string& unit) {
    if (is_missing(unit)) return;
    const std::optional<double> metres = metres_in(unit);
    std::optional<double>& own = axis < 2 ? layout_.units.horizontal : layout_.units.vertical;
    if (unit.starts_with("deg") && axis < 2) {
      layout_.units.degrees = true;
    } else if (!metres) {
      // Brackets also hold a datum or a description.
      input_.context.warn(fmt::format("{} says {} of {}, which is no known unit; if it is one, give --units",
                                      file_.path().string(), excerpt(unit), "xyz"[axis]));
    } else if (own && own != metres) {
      reject(file_, "gives x and y different units; give the right one with --units");
    } else {
      own = metres;
    }
  }

  /// The columns after those that the user named, such as the ones that labelling added.
  void take_further_names(const TableHeader& header) {
    std::vector<std::string>& names = layout_.names;
    TakenNames taken;
    for (const std::string& name : names) taken.claim(name);
    for (size_t i = names.size(); i < header.names.size(); ++i) {
      const std::string name = standard_name(header.names[i], header);
      names.push_back(name.empty() || taken.has(name) ? "_" : taken.claim(name));
    }
  }

  /// NaN where there is no number.
  double value(size_t row, size_t column) const {
    return column < rows_[row].size() ? layout_.dialect.number(rows_[row][column]).value_or(NAN) : NAN;
  }

  template <class Test>
  bool in_all_rows(const Test& test) const {
    for (size_t row = 0; row < rows_.size(); ++row) {
      if (!test(row)) return false;
    }
    return true;
  }

  bool are_colors(size_t first) const {
    for (size_t column = first; column < first + 3; ++column) {
      Range range;
      for (size_t row = 0; row < rows_.size(); ++row) range.include(value(row, column));
      // Return numbers and classes are whole and small too.
      const bool are_codes = rows_.size() >= 5 && range.high > 0 && range.high < 32;
      if (!range.whole || !range.within(0, 255) || are_codes) return false;
    }
    return true;
  }

  bool are_normals(size_t first) const {
    return in_all_rows([&](size_t row) {
      return std::abs(std::hypot(value(row, first), value(row, first + 1), value(row, first + 2)) - 1) < 0.01;
    });
  }

  /// As surveyors' files do, which may then have the northing before the easting.
  bool starts_with_point_names() const {
    const auto is_whole = [&](size_t row, size_t column) {
      return std::trunc(value(row, column)) == value(row, column);
    };
    // The numbers may start again with each job or setup.
    size_t restarts = 0;
    for (size_t row = 1; row < rows_.size(); ++row) restarts += value(row, 0) > value(row - 1, 0) ? 0 : 1;
    const bool rising =
        3 * restarts < rows_.size() && in_all_rows([&](size_t row) { return is_whole(row, 0); });
    return !is_number(rows_[0][0]) || (rising && !in_all_rows([&](size_t row) { return is_whole(row, 1); }));
  }

  void guess_names(size_t columns) {
    std::vector<std::string>& names = layout_.names;
    names = {"x", "y", "z"};
    if (columns <= 3) return;
    const bool is_pts = same_name(file_.path().extension().string(), ".pts");
    // The PTS format, which begins with a count, has no point names.
    if (!(is_pts && layout_.counted) && starts_with_point_names())
      reject(file_, "has no header, and its first column looks like the points' names or numbers; {}",
             columns_advice);
    const auto add = [&](std::initializer_list<const char*> more) {
      names.insert(names.end(), more.begin(), more.end());
    };
    if (columns == 4 && is_pts) add({"intensity"});
    if (columns == 7 && are_colors(4) && (is_pts || !are_colors(3)))
      add({"intensity", "red", "green", "blue"});
    for (size_t first = 3; (columns == 6 || columns == 9) && first == names.size() && first < columns;
         first += 3) {
      const auto lacks = [&](const char* name) { return std::count(names.begin(), names.end(), name) == 0; };
      if (are_normals(first) && lacks("nx")) {
        add({"nx", "ny", "nz"});
      } else if (are_colors(first) && lacks("red")) {
        add({"red", "green", "blue"});
      }
    }
    if (names.size() == columns) return;
    while (names.size() < columns) names.push_back(fmt::format("column_{}", names.size() + 1));
    warn(fmt::format("does not say what its columns are, so they are read as {}", listed(names, ",")));
  }

  void warn(const std::string& message) const {
    input_.context.warn(fmt::format("{} {}; --columns names them", file_.path().string(), message));
  }

  const Input& input_;
  const InputFile& file_;
  const Cells& units_;
  const std::vector<Cells>& rows_;
  TableLayout& layout_;
};

}  // namespace

TableHeader::TableHeader(std::string_view text, char between) : line(text), separator(between) {
  const std::string_view rest = trimmed(text);
  const size_t mark = comment_mark(rest);
  for (const std::string_view cell : cells_of(mark != 0 ? trimmed(rest.substr(mark)) : text, separator)) {
    end = cell.data() + cell.size();
    if (separator == ' ' && !names.empty() && (cell.starts_with('(') || cell.starts_with('['))) {
      names.back() += cell;
    } else {
      names.emplace_back(unquoted(cell));
    }
  }
}

std::optional<size_t> TableHeader::find_axis(int axis) const {
  for (std::string_view wanted = axis_names[axis]; !wanted.empty();) {
    const std::string_view name = take_word(wanted);
    for (size_t i = 0; i < names.size(); ++i) {
      if (name_and_unit(names[i]).first == name) return i;
    }
  }
  return std::nullopt;
}

void name_columns(const Input& input, const std::optional<TableHeader>& header, const Cells& units,
                  const std::vector<Cells>& rows, TableLayout& layout) {
  ColumnNamer(input, units, rows, layout).name(header);
}

}  // namespace kpconv::io
