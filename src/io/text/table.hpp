#pragma once

/// Text with a point on each line: `.xyz`, `.txt`, `.csv`, `.asc` and `.pts`.

#include "io/crs/crs.hpp"
#include "io/formats.hpp"

namespace kpconv::io {

using Cells = std::vector<std::string_view>;

constexpr size_t max_columns = 4096;
constexpr std::string_view separators = ";\t|, ";

/// How a file spells its lines.
struct Dialect {
  std::string_view newline = "\n";
  char separator = ' ';  ///< A space stands for any run of blanks.
  char decimal_mark = '.';
  bool grouping = false;  ///< The mark is certain, so the other one may part thousands.

  /// Gives a line's cells, with their quotes but without the blanks round them. What follows `max_columns`
  /// is one cell at most.
  void split(std::string_view line, Cells& cells) const;
  std::optional<double> number(std::string_view cell) const;
};

/// A line's cells, without the empty ones at its end.
Cells cells_of(std::string_view line, char separator);
/// With either decimal mark.
bool is_number(std::string_view cell);
std::string_view unquoted(std::string_view cell);
/// The length of the mark that makes a line a comment, or 0.
size_t comment_mark(std::string_view line);
/// A line of blanks, or of empty cells.
bool is_empty_row(std::string_view line);
/// A cell that is empty, or says that it has no value.
bool is_missing(std::string_view cell);
/// The number of points that a line announces, if that is all that it holds.
std::optional<int64_t> count_in(std::string_view line);
/// Stops rising where no file could hold that many.
inline int64_t sum_of_counts(int64_t a, int64_t b) { return std::min(a + b, int64_t{1} << 60); }

/// What the start of a file tells.
struct TableLayout {
  Dialect dialect;
  std::string preamble;  ///< All before the first point.
  /// For each column: "x", "y", "z", a field's name, or "_" to skip it.
  std::vector<std::string> names;
  std::string header;      ///< The line that names the columns, if there is one.
  size_t header_end = 0;   ///< Where its last name ends in the preamble.
  size_t remarks_end = 0;  ///< Where the last whole line of a title or comment ends in it.
  char header_separator = ' ';
  bool counted = false;  ///< A line gives the number of points. Each further scan then has one too.
  StatedUnits units;

  /// Removes the lines up to the next point from `text`, and returns that one. Empty if there is none. The
  /// counts on the way are added to `announced`.
  std::string_view take_row(std::string_view& text, int64_t* announced = nullptr) const;
};

/// Also gives the count that the preamble announces.
TableLayout find_layout(const Input& input, int64_t& announced);

/// The file without its points. A cloud's runs hold their lines.
struct TableOrigin final : Origin {
  TableLayout layout;
  std::string extension;                  ///< In lower case.
  std::vector<std::string> text_columns;  ///< Those that are no fields, since they hold words.
  Bytes ending;

  std::vector<std::string> extras() const override;
  std::unique_ptr<Origin> for_new_points(const ContextState& context, CloudData& cloud) const override;
};

Contents open_table(const Input& input);

}  // namespace kpconv::io
