/// Finds a text file's header, separator, decimal mark and columns from its first lines.

#include "io/rows.hpp"
#include "io/table.hpp"
#include "io/text.hpp"

namespace kpconv::io {
namespace {

constexpr std::string_view separators = ";\t|, ";
constexpr size_t sample_rows = 1000;
constexpr size_t most_columns = 4096;
constexpr const char* columns_advice = "name the columns with --columns, such as --columns id,x,y,z";

/// Each axis's names, the surest first.
constexpr std::array<std::string_view, 3> axis_names{"x easting east e longitude lon long",
                                                     "y northing north n latitude lat",
                                                     "z elevation elev height altitude alt h"};

Cells cells_of(std::string_view line, char separator) {
  Cells cells;
  Dialect{.separator = separator}.split(line, cells);
  while (!cells.empty() && unquoted(cells.back()).empty()) cells.pop_back();
  return cells;
}

bool is_number(std::string_view cell) {
  const auto with = [&](char mark) {
    return Dialect{.decimal_mark = mark, .grouping = true}.number(cell).has_value();
  };
  return !cell.ends_with(',') && (with('.') || with(','));
}

int64_t numbers_in(const Cells& cells) { return std::count_if(cells.begin(), cells.end(), is_number); }

/// The separator that finds the most numbers in a row.
char separator_of(std::string_view row, size_t header_columns = 0) {
  const auto merit = [&](char separator) {
    const Cells cells = cells_of(row, separator);
    return std::tuple(numbers_in(cells), cells.size() == header_columns,
                      std::count(cells.begin(), cells.end(), "") == 0);
  };
  return *std::max_element(separators.begin(), separators.end(),
                           [&](char a, char b) { return merit(a) < merit(b); });
}

/// Also true of a point that lacks a coordinate, which must not pass for a title.
bool is_row(std::string_view line) {
  const Cells cells = cells_of(line, separator_of(line));
  const int64_t numbers = numbers_in(cells);
  return numbers >= 3 || (numbers == 2 && cells.size() <= 4 && is_number(cells[0]));
}

/// "Z (m)" gives "z" and "m".
std::pair<std::string, std::string> name_and_unit(std::string_view name) {
  const size_t bracket = std::min(name.find_first_of("(["), name.size());
  const std::string_view unit = name.substr(std::min(bracket + 1, name.size()));
  return {lower_case(trimmed(name.substr(0, bracket))), lower_case(unit.substr(0, unit.find_first_of(")]")))};
}

struct Header {
  Header(std::string_view text, char between) : line(text), separator(between) {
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

  std::optional<size_t> find_axis(int axis) const {
    for (std::string_view wanted = axis_names[axis]; !wanted.empty();) {
      const std::string_view name = take_word(wanted);
      for (size_t i = 0; i < names.size(); ++i) {
        if (name_and_unit(names[i]).first == name) return i;
      }
    }
    return std::nullopt;
  }

  bool names_axes() const { return find_axis(0) && find_axis(1) && find_axis(2); }

  std::string_view line;
  char separator;
  std::vector<std::string> names;
  const char* end = nullptr;
};

std::string standard_name(const std::string& name) {
  constexpr std::array<std::array<std::string_view, 2>, 5> short_names{
      {{"r", "red"}, {"g", "green"}, {"b", "blue"}, {"i", "intensity"}, {"class", class_name}}};
  for (const auto& [brief, full] : short_names) {
    if (same_name(name, brief)) return std::string(full);
  }
  return name;
}

class LayoutFinder {
 public:
  LayoutFinder(const Input& input, int64_t& announced)
      : input_(input), file_(input.file), text_(read_start(file_)) {
    if (text_.find('\0') != std::string::npos || text_.starts_with("\xFF\xFE") ||
        text_.starts_with("\xFE\xFF"))
      reject(file_,
             "is not plain text; if it is UTF-16, which spreadsheets call Unicode text, save it as UTF-8");
    layout.dialect.newline = newline_of(text_);
    std::string_view rest = text_;
    if (text_.size() < file_.size()) rest = rest.substr(0, rest.rfind(layout.dialect.newline.back()) + 1);
    rest = without_byte_order_mark(rest);
    take_preamble(rest, announced);
    layout.preamble = text_.substr(0, rest.data() - text_.data());
    std::optional<Header> header = find_header();
    if (header) layout.header = header->line;
    take_sample(rest, header);
    if (!header) header = find_foreign_header();
    choose_decimal_mark();
    name_columns(header);
    if (!header) return;
    layout.header = header->line;
    layout.header_end = header->end - text_.data();
    layout.header_separator = header->separator;
  }

  TableLayout layout;

 private:
  int64_t line_of(std::string_view part) const { return Piece{file_, 0, text_}.line_of(part); }

  void take_preamble(std::string_view& rest, int64_t& announced) {
    for (std::string_view after = rest; !rest.empty(); rest = after) {
      const std::string_view line = take_line(after, layout.dialect.newline);
      if (is_empty_row(line)) continue;
      if (comment_mark(trimmed(line)) == 0 && is_row(line)) return;
      if (const std::optional<int64_t> count = count_in(line)) {
        layout.counted = true;
        announced = *count;
      } else {
        preamble_.push_back(line);
      }
    }
  }

  /// The last line before the points that names the axes.
  std::optional<Header> find_header() const {
    for (auto line = preamble_.rbegin(); line != preamble_.rend(); ++line) {
      for (const char separator : separators) {
        if (Header header(*line, separator); header.names_axes()) return header;
      }
    }
    return std::nullopt;
  }

  /// A line of other names, one for each column.
  std::optional<Header> find_foreign_header() const {
    if (preamble_.empty() || rows_.empty() || comment_mark(trimmed(preamble_.back())) != 0)
      return std::nullopt;
    const Header header(preamble_.back(), layout.dialect.separator);
    return header.names.size() == rows_[0].size() ? std::optional(header) : std::nullopt;
  }

  void take_sample(std::string_view rest, std::optional<Header>& header) {
    if (header) layout.dialect.separator = header->separator;
    while (rows_.size() < sample_rows) {
      const std::string_view line = layout.take_row(rest);
      if (line.empty()) break;
      if (rows_.empty()) layout.dialect.separator = separator_of(line, header ? header->names.size() : 0);
      rows_.push_back(cells_of(line, layout.dialect.separator));
    }
    // A sentence in a comment can mention x, y and z too.
    if (header && !rows_.empty() && comment_mark(trimmed(header->line)) != 0 &&
        header->names.size() != rows_[0].size())
      header.reset();
    // Between a header and the points only a line of units makes sense.
    for (const std::string_view line : preamble_) {
      const bool is_stray = header ? line.data() > header->line.data() &&
                                         numbers_in(cells_of(line, layout.dialect.separator)) != 0
                                   : rows_.empty();
      if (is_stray && comment_mark(trimmed(line)) == 0)
        reject(file_, "has no point in line {}, which needs at least x, y and z: {}", line_of(line),
               excerpt(line));
    }
  }

  void choose_decimal_mark() {
    Dialect& dialect = layout.dialect;
    if (input_.options.decimal_mark != 0) {
      dialect.decimal_mark = input_.options.decimal_mark;
      dialect.grouping = true;
      return;
    }
    std::string_view doubtful;
    for (const Cells& row : rows_) {
      for (const std::string_view cell : row) {
        if (cell.find_first_of(".,") == std::string_view::npos) continue;
        const bool with_point = Dialect{.decimal_mark = '.', .grouping = true}.number(cell).has_value();
        const bool with_comma = Dialect{.decimal_mark = ',', .grouping = true}.number(cell).has_value();
        if (with_point && with_comma && doubtful.empty() && cell.find(',') != std::string_view::npos)
          doubtful = cell;
        if (with_point == with_comma) continue;
        dialect.decimal_mark = with_point ? '.' : ',';
        dialect.grouping = true;
        return;
      }
    }
    if (doubtful.empty()) return;
    reject(file_,
           "has {} in line {}, whose comma may be a decimal mark or part thousands; say which is the decimal "
           "mark with --decimal comma or --decimal point",
           excerpt(doubtful), line_of(doubtful));
  }

  void name_columns(const std::optional<Header>& header) {
    std::vector<std::string>& names = layout.names;
    const size_t columns = header ? header->names.size() : rows_.empty() ? 0 : rows_[0].size();
    if (columns > most_columns) reject(file_, "has more than {} columns", most_columns);
    if (!input_.options.columns.empty()) {
      take_names(given_header(columns));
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

  Header given_header(size_t columns) const {
    Header given("", ' ');
    given.names = input_.options.columns;
    require(given.names_axes(), "the columns must include x, y and z, and they are {}",
            fmt::join(given.names, ","));
    if (columns != 0 && given.names.size() > columns)
      reject(file_, "has {} columns, but --columns names {}", columns, given.names.size());
    return given;
  }

  void take_names(const Header& header) {
    std::vector<std::string>& names = layout.names;
    names.resize(header.names.size());
    for (int axis = 0; axis < 3; ++axis) {
      const size_t column = header.find_axis(axis).value_or(0);
      const auto [name, unit] = name_and_unit(header.names[column]);
      const auto is_twin = [&, &name = name](const std::string& other) {
        return name_and_unit(other).first == name;
      };
      if (std::count_if(header.names.begin(), header.names.end(), is_twin) > 1)
        reject(file_, "has several columns called {}; {}", excerpt(name), columns_advice);
      names[column] = "xyz"[axis];
      layout.degrees |= name.starts_with("lon");
      if (input_.options.units || unit.empty() || unit == "m" || unit.starts_with("met") ||
          name.starts_with('l'))
        continue;
      input_.context.warn(
          fmt::format("{} has the column {}, which is taken as metres unless --units says otherwise",
                      file_.path().string(), excerpt(header.names[column])));
    }
    std::vector<std::string> taken{"x", "y", "z"};
    for (size_t i = 0; i < names.size(); ++i) {
      const std::string& name = header.names[i];
      if (!names[i].empty()) continue;
      const std::string standard = standard_name(name);
      const bool is_free = std::none_of(header.names.begin(), header.names.end(),
                                        [&](const std::string& other) { return same_name(other, standard); });
      names[i] = name == "_" ? name
                             : claim_name(name.empty() ? fmt::format("column_{}", i + 1)
                                          : is_free    ? standard
                                                       : name,
                                          taken);
    }
  }

  /// NaN where there is no number.
  double value(size_t row, size_t column) const {
    return column < rows_[row].size() ? layout.dialect.number(rows_[row][column]).value_or(NAN) : NAN;
  }

  template <class Test>
  bool in_all_rows(const Test& test) const {
    for (size_t row = 0; row < rows_.size(); ++row) {
      if (!test(row)) return false;
    }
    return true;
  }

  bool are_colors(size_t first) const {
    Range range;
    for (size_t row = 0; row < rows_.size(); ++row) {
      for (size_t column = first; column < first + 3; ++column) range.include(value(row, column));
    }
    return range.whole && range.within(0, 255);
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
    const bool rising = in_all_rows(
        [&](size_t row) { return is_whole(row, 0) && (row == 0 || value(row, 0) > value(row - 1, 0)); });
    return !is_number(rows_[0][0]) || (rising && !in_all_rows([&](size_t row) { return is_whole(row, 1); }));
  }

  void guess_names(size_t columns) {
    std::vector<std::string>& names = layout.names;
    names = {"x", "y", "z"};
    if (columns <= 3) return;
    if (starts_with_point_names())
      reject(file_, "has no header, and its first column looks like the points' names or numbers; {}",
             columns_advice);
    const bool is_pts = same_name(file_.path().extension().string(), ".pts");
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
    warn(fmt::format("does not say what its columns are, so they are read as {}", fmt::join(names, ",")));
  }

  void warn(const std::string& message) const {
    input_.context.warn(fmt::format("{} {}; --columns names them", file_.path().string(), message));
  }

  const Input& input_;
  const InputFile& file_;
  std::string text_;
  std::vector<std::string_view> preamble_;  ///< Its lines that are neither empty nor a count.
  std::vector<Cells> rows_;
};

}  // namespace

TableLayout find_layout(const Input& input, int64_t& announced) {
  return LayoutFinder(input, announced).layout;
}

}  // namespace kpconv::io
