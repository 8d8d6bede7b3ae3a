/// Finds a text file's header, separator and decimal mark from its first lines.

#include <set>

#include "io/rows.hpp"
#include "io/strings.hpp"
#include "io/text/columns.hpp"

namespace kpconv::io {
namespace {

constexpr size_t sample_rows = 1000;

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
  const char separator = separator_of(line);
  // Columns can have numbers for names, such as wavelengths.
  if (TableHeader(line, separator).names_axes()) return false;
  const Cells cells = cells_of(line, separator);
  const int64_t numbers = numbers_in(cells);
  return numbers >= 3 || (numbers == 2 && cells.size() <= 4 && is_number(cells[0]));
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
    std::optional<TableHeader> header = find_header(rest);
    if (header) layout.header = header->line;
    take_sample(rest, header);
    if (!header) header = find_foreign_header();
    choose_decimal_mark();
    name_columns(input, header, units_line(header), rows_, layout);
    if (!header) return;
    layout.header = header->line;
    // It may be a title, so new columns get a header of their own.
    if (!header->names_axes() && input.options.columns.empty()) return;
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
        const size_t end = after.data() - text_.data();
        if (text_[end - 1] == layout.dialect.newline.back()) layout.remarks_end = end;
      }
    }
  }

  /// The last line before the points that names the axes.
  std::optional<TableHeader> find_header(std::string_view points) const {
    const std::string_view row = take_line(points, layout.dialect.newline);
    std::set<size_t> tried;  // Spares thousands of comments the splitting of a long row.
    for (auto line = preamble_.rbegin(); line != preamble_.rend(); ++line) {
      for (const char separator : separators) {
        TableHeader header(*line, separator);
        if (!header.names_axes()) continue;
        if (row.empty() || comment_mark(trimmed(*line)) == 0) return header;
        // A sentence in a comment can mention x, y and z too.
        const size_t columns = header.names.size();
        if (tried.insert(columns).second && cells_of(row, separator_of(row, columns)).size() == columns)
          return header;
      }
    }
    return std::nullopt;
  }

  Cells units_line(const std::optional<TableHeader>& header) const {
    if (!header || preamble_.back().data() == header->line.data() ||
        comment_mark(trimmed(preamble_.back())) != 0)
      return {};
    return cells_of(preamble_.back(), header->separator);
  }

  /// A line of other names, one for each column.
  std::optional<TableHeader> find_foreign_header() const {
    if (preamble_.empty() || rows_.empty() || comment_mark(trimmed(preamble_.back())) != 0)
      return std::nullopt;
    const TableHeader header(preamble_.back(), layout.dialect.separator);
    return header.names.size() == rows_[0].size() ? std::optional(header) : std::nullopt;
  }

  void take_sample(std::string_view rest, const std::optional<TableHeader>& header) {
    if (header) layout.dialect.separator = header->separator;
    while (rows_.size() < sample_rows) {
      const std::string_view line = layout.take_row(rest);
      if (line.empty()) break;
      if (rows_.empty()) layout.dialect.separator = separator_of(line, header ? header->names.size() : 0);
      rows_.push_back(cells_of(line, layout.dialect.separator));
    }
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
