#pragma once

/// What PLY, PCD and text share: a header, and then a row of cells for each point.

#include <set>

#include "io/formats.hpp"
#include "io/strings.hpp"

namespace kpconv::io {

/// As much of a file as any header takes.
std::string read_start(const InputFile& file);

/// Refuses a file whose start has no `last_line`.
[[noreturn]] void reject_endless_header(const InputFile& file, std::string_view last_line);

/// Refuses a header that could not be read again, by its length or by having over `maximum` of `what`.
void write_header(const Output& output, OutputFile& file, std::string_view text, size_t count, size_t maximum,
                  std::string_view what);

/// A part of a file in memory.
struct Piece {
  const InputFile& file;
  uint64_t start;
  std::string_view text;

  /// The line of the file, from 1, in which this part of `text` starts. Slow.
  int64_t line_of(std::string_view part) const;
};

Piece read_piece(const InputFile& file, const Block& block, std::string& storage);

/// Finds rows of uneven length, holding little of the file at a time.
class Scanner {
 public:
  /// With a `newline`, only whole lines are shown.
  Scanner(const InputFile& file, uint64_t start, std::string_view newline)
      : file_(file), newline_(newline), start_(start) {}

  /// What `skip_row` is looking at.
  Piece piece() const { return {file_, start_, buffer_}; }

  /// Finds up to `count` rows. `skip_row` removes one from a text, or returns false if the text ends first.
  std::vector<Block> take_rows(int64_t count, const std::function<bool(std::string_view&)>& skip_row);

 private:
  /// False at the end of the file.
  bool show_more();

  const InputFile& file_;
  std::string_view newline_;
  uint64_t start_;  ///< Of the buffer.
  std::string buffer_;
  size_t taken_ = 0;
  size_t shown_ = 0;
};

int64_t points_in(const std::vector<Block>& blocks);

/// Short lines under a long header must not be given the memory that the header asks for.
void require_room(const InputFile& file, int64_t points, int64_t values_of_each);

/// Warns of bytes that follow all that a header describes.
void warn_of_surplus(const Input& input, uint64_t bytes, int64_t points);

/// Appends the shortest text that gives the value back in its type.
void append_text(Bytes& bytes, double value, Scalar type);

/// Writes rows as their file had them, but for the changes.
struct Splicer {
  /// For each change, the cell that it replaces. The others follow the last cell.
  std::vector<std::optional<size_t>> replaced;
  /// Removes a row from a text, and gives its cells without what separates them.
  std::function<void(std::string_view& text, std::vector<std::string_view>& cells)> take_row;
  std::string separator;
  std::function<void(Bytes& bytes, const Change& change, int64_t row)> append_value;

  size_t added() const { return std::ranges::count(replaced, std::optional<size_t>()); }
  void write(const Threads& threads, const CloudData& batch, const Emit& emit) const;
};

void append_binary_value(Bytes& bytes, const Change& change, int64_t row);
void append_text_value(Bytes& bytes, const Change& change, int64_t row);

/// Gives a field a name that is one word of plain ASCII, as other readers need, and that `taken` lacks.
std::string claim_plain_name(const Output& output, const std::string& name, TakenNames& taken);

/// A type for a column that other programs read: with no 64-bit integers, and with room for a label of -1.
Scalar portable_type(const Column& column);

/// Writes little-endian rows: the coordinates in the first three `fields`, and the columns in the others.
void write_packed(const Threads& threads, OutputFile& file, const CloudData& batch,
                  std::span<const Field> fields, int64_t row_size);

/// Remembers the 64-bit integers that lost digits on their way through a double.
class RoundedFields {
 public:
  void look_at(const Threads& threads, const CloudData& batch);
  void warn(const Output& output) const;

 private:
  std::set<std::string> names_;
};

}  // namespace kpconv::io
