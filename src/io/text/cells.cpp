/// Lines, cells and numbers as people and spreadsheets write them.

#include "io/strings.hpp"
#include "io/text/table.hpp"

namespace kpconv::io {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Where the quoted text that starts `line` ends, or 0 if there is none.
size_t end_of_quotes(std::string_view line) {
  size_t end = 0;
  // Two quotes inside the text look like an end and a new start.
  while (end < line.size() && line[end] == '"') {
    const size_t closing = line.find('"', end + 1);
    if (closing == std::string_view::npos) break;
    end = closing + 1;
  }
  return end;
}

/// The length of a mark between thousands that starts `text`, or 0.
size_t group_mark(std::string_view text, const Dialect& dialect) {
  const std::string_view other = dialect.decimal_mark == '.' ? "," : ".";
  if (text.starts_with(other)) return dialect.grouping ? 1 : 0;
  // Also no-break spaces and the typographer's apostrophe.
  for (const std::string_view mark : {" ", "'", "\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x99"}) {
    if (text.starts_with(mark)) return mark.size();
  }
  return 0;
}

/// Files that were joined repeat their header. Labelling may have lengthened the first one since.
bool repeats(std::string_view line, std::string_view header) {
  line = without_byte_order_mark(line);
  return header.starts_with(line.substr(0, line.find_last_not_of(" \t,;|") + 1)) && !count_in(line);
}

}  // namespace

void Dialect::split(std::string_view line, Cells& cells) const {
  cells.clear();
  const bool blanks = separator == ' ';
  const auto is_blank = [](char letter) { return letter == ' ' || letter == '\t'; };
  for (;;) {
    while (!line.empty() && is_blank(line[0]) && (blanks || line[0] != separator)) line.remove_prefix(1);
    const bool is_remark = line.starts_with('#') && (line.size() == 1 || is_blank(line[1]));
    if (blanks && (line.empty() || is_remark)) return;
    if (cells.size() == max_columns) {
      if (!is_empty_row(line)) cells.push_back(line);
      return;
    }
    size_t end = end_of_quotes(line);
    while (end < line.size() && !(blanks ? is_blank(line[end]) : line[end] == separator)) ++end;
    cells.push_back(trimmed(line.substr(0, end)));
    if (end == line.size()) return;
    line.remove_prefix(end + 1);
  }
}

std::optional<double> Dialect::number(std::string_view cell) const {
  cell = unquoted(cell);
  if (decimal_mark == '.') {
    if (const std::optional<double> value = parse_number(cell)) return value;
  }
  std::array<char, 64> plain{};
  size_t size = 0;
  if (cell.size() > plain.size()) return std::nullopt;
  if (constexpr std::string_view minus = "\xE2\x88\x92"; cell.starts_with(minus)) {
    plain[size++] = '-';
    cell.remove_prefix(minus.size());
  }
  bool whole_part = true;
  for (size_t digits = 0; !cell.empty();) {
    if (const size_t mark = is_digit(cell[0]) ? 0 : group_mark(cell, *this); mark != 0) {
      cell.remove_prefix(mark);
      const auto group = std::find_if_not(cell.begin(), cell.end(), is_digit) - cell.begin();
      const bool after_zero =
          digits != 0 && digits == size - (is_digit(plain[0]) ? 0 : 1) && plain[size - digits] == '0';
      if (!whole_part || digits == 0 || digits > 3 || group != 3 || after_zero) return std::nullopt;
      digits = 0;
      continue;
    }
    if (cell[0] == '.' && decimal_mark != '.') return std::nullopt;
    digits += is_digit(cell[0]) ? 1 : 0;
    whole_part &= cell[0] != decimal_mark;
    plain[size++] = cell[0] == decimal_mark ? '.' : cell[0];
    cell.remove_prefix(1);
  }
  return parse_number({plain.data(), size});
}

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

std::string_view unquoted(std::string_view cell) {
  const bool quoted = cell.size() >= 2 && cell.front() == '"' && cell.back() == '"';
  return quoted ? trimmed(cell.substr(1, cell.size() - 2)) : cell;
}

size_t comment_mark(std::string_view line) {
  if (line.starts_with("//")) return 2;
  if (!line.starts_with('#')) return line.starts_with('%') ? 1 : 0;
  // A spreadsheet's error, such as #REF!, stands in a point's row.
  const std::string_view word = line.substr(0, line.find_first_of(" \t,;|"));
  // So does a point's number, such as #12.
  if (word.size() > 1 && std::all_of(word.begin() + 1, word.end(), is_digit) && word.size() < line.size()) {
    const std::string_view rest = line.substr(word.size() + 1);
    if (std::ranges::count_if(cells_of(rest, line[word.size()] == '\t' ? ' ' : line[word.size()]),
                              is_number) >= 3)
      return 0;
  }
  return word == "#N/A" || (word.size() > 2 && (word.ends_with('!') || word.ends_with('?'))) ? 0 : 1;
}

bool is_empty_row(std::string_view line) {
  return line.find_first_not_of(" \t,;|\"\x1A") == std::string_view::npos;
}

bool is_missing(std::string_view cell) {
  for (const char* word : {"", "-", "na", "n/a", "#n/a", "null", "none"}) {
    if (same_name(unquoted(cell), word)) return true;
  }
  return false;
}

std::optional<int64_t> count_in(std::string_view line) {
  const std::string_view digits = unquoted(trimmed(line.substr(0, line.find_last_not_of(" \t,;|") + 1)));
  constexpr size_t max_digits = 15;
  if (digits.empty() || digits.size() > max_digits || !std::all_of(digits.begin(), digits.end(), is_digit))
    return std::nullopt;
  return static_cast<int64_t>(parse_number(digits).value_or(0));
}

std::string_view TableLayout::take_row(std::string_view& text, int64_t* announced) const {
  while (!text.empty()) {
    const std::string_view line = take_line(text, dialect.newline);
    if (is_empty_row(line) || comment_mark(trimmed(line)) != 0 || repeats(line, header)) continue;
    const std::optional<int64_t> count = counted ? count_in(line) : std::nullopt;
    if (!count) return line;
    if (announced != nullptr) *announced = sum_of_counts(*announced, *count);
  }
  return {};
}

}  // namespace kpconv::io
