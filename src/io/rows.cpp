#include "io/rows.hpp"

#include <charconv>
#include <numeric>

namespace kpconv::io {
namespace {

constexpr uint64_t piece_bytes = 1 << 20;
constexpr size_t longest_line = 64 * piece_bytes;

}  // namespace

std::string read_start(const InputFile& file) {
  std::string text;
  read_piece(file, {.bytes = std::min(file.size(), piece_bytes)}, text);
  return text;
}

void reject_endless_header(const InputFile& file, std::string_view last_line) {
  if (file.size() <= piece_bytes) reject(file, "is cut short: its header has no {} line", last_line);
  reject(file, "has no {} line in the {} bytes that a header may have", last_line, piece_bytes);
}

void write_header(const Output& output, OutputFile& file, std::string_view text, size_t count, size_t maximum,
                  std::string_view what) {
  if (count > maximum)
    refuse(output.path, "it would have {} {}, and at most {} are possible", count, what, maximum);
  if (text.size() >= piece_bytes)
    refuse(output.path, "its header would have {} bytes, and must be under {}", text.size(), piece_bytes);
  file.write(as_bytes(text));
}

Piece read_piece(const InputFile& file, const Block& block, std::string& storage) {
  storage.resize(block.bytes);
  file.read(block.start, std::as_writable_bytes(std::span(storage)));
  return {file, block.start, storage};
}

int64_t Piece::line_of(std::string_view part) const {
  const char newline = newline_of(read_start(file)).back();
  const uint64_t end = start + (part.data() - text.data());
  int64_t line = 1;
  std::string before;
  for (uint64_t at = 0; at < end; at += piece_bytes) {
    read_piece(file, {0, at, std::min(piece_bytes, end - at)}, before);
    line += std::count(before.begin(), before.end(), newline);
  }
  return line;
}

std::vector<Block> Scanner::take_rows(int64_t count, const std::function<bool(std::string_view&)>& skip_row) {
  std::vector<Block> blocks;
  for (int64_t found = 0; found < count;) {
    std::string_view rest = std::string_view(buffer_).substr(taken_, shown_ - taken_);
    if (!skip_row(rest)) {
      if (show_more()) continue;
      break;
    }
    if (found++ % point_grain == 0) blocks.push_back({0, start_ + taken_});
    taken_ = shown_ - rest.size();
    ++blocks.back().points;
    blocks.back().bytes = start_ + taken_ - blocks.back().start;
  }
  return blocks;
}

bool Scanner::show_more() {
  const uint64_t end = start_ + buffer_.size();
  if (end == file_.size()) return false;
  buffer_.erase(0, taken_);
  start_ += std::exchange(taken_, 0);
  const size_t kept = buffer_.size();
  if (!newline_.empty() && kept > longest_line)
    reject(file_, "has no point in the {} bytes from line {} on", kept, piece().line_of(buffer_));
  buffer_.resize(kept + std::min(file_.size() - end, std::max<uint64_t>(piece_bytes, kept)));
  file_.read(end, std::as_writable_bytes(std::span(buffer_).subspan(kept)));
  const bool whole = newline_.empty() || start_ + buffer_.size() == file_.size();
  shown_ = whole ? buffer_.size() : buffer_.rfind(newline_.back()) + 1;
  return true;
}

int64_t points_in(const std::vector<Block>& blocks) {
  int64_t points = 0;
  for (const Block& block : blocks) points += block.points;
  return points;
}

void require_room(const InputFile& file, int64_t points, int64_t values_of_each) {
  if (static_cast<int64_t>(file.size()) / values_of_each < points)
    reject(file, "is too short for {} points with {} values each", points, values_of_each);
}

void warn_of_surplus(const Input& input, uint64_t bytes, int64_t points) {
  input.context.warn(fmt::format(
      "{} has {} bytes more than its header describes; only the {} points that it counts are read",
      input.file.path().string(), bytes, points));
}

void append_text(Bytes& bytes, double value, Scalar type) {
  std::array<char, 32> text{};
  const auto spell = [&](auto number) {
    // Some programs read no exponents, so they are kept for what is too long without.
    const auto [end, error] = std::to_chars(text.begin(), text.end(), number, std::chars_format::fixed);
    return error == std::errc() ? end : std::to_chars(text.begin(), text.end(), number).ptr;
  };
  const char* const end = type == Scalar::float32 ? spell(static_cast<float>(value)) : spell(value);
  append(bytes, as_bytes({text.data(), end}));
}

void append_binary_value(Bytes& bytes, const Change& change, int64_t row) {
  append(bytes, {change.values.view().row(row), change.values.view().row(row + 1)});
}

void append_text_value(Bytes& bytes, const Change& change, int64_t row) {
  append_text(bytes, change.field.get(&change.values(row)), change.field.type);
}

void Splicer::write(const Threads& threads, const CloudData& batch, const Emit& emit) const {
  if (replaced.empty()) {
    for (const Run& run : batch.runs) emit(as_bytes(run.text));
    return;
  }
  std::vector<size_t> order(replaced.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return replaced[a].value_or(SIZE_MAX) < replaced[b].value_or(SIZE_MAX);
  });
  const auto encode = [&](Chunk chunk, Bytes& bytes) {
    const Run& run = batch.runs[chunk.begin];
    std::string_view rest = run.text;
    const char* copied = rest.data();
    std::vector<std::string_view> cells;
    for (int64_t row = run.first_row; row < run.first_row + run.rows; ++row) {
      take_row(rest, cells);
      for (const size_t i : order) {
        const std::string_view old =
            replaced[i] ? cells[*replaced[i]] : cells.back().substr(cells.back().size());
        append(bytes, as_bytes({copied, old.data()}));
        if (!replaced[i]) append(bytes, as_bytes(separator));
        append_value(bytes, batch.changes[i], row);
        copied = old.data() + old.size();
      }
    }
    append(bytes, as_bytes({copied, run.text.data() + run.text.size()}));
  };
  encode_in_order(threads, std::ssize(batch.runs), 1, encode, emit);
}

std::string claim_plain_name(const Output& output, const std::string& name, TakenNames& taken) {
  std::string plain = name;
  for (char& letter : plain) {
    if (letter <= ' ' || letter > '~' || std::string_view(",;|\"#").find(letter) != std::string_view::npos)
      letter = '_';
  }
  // A spreadsheet would take the name for a formula.
  if (plain.find_first_of("=+-@") == 0) plain[0] = '_';
  // A text header would give it as a unit, of the column before or of a second axis.
  const size_t stem = plain.find_first_of("xyzXYZ") == 0 ? 1 : 0;
  if (plain.find_first_of("([") == stem) plain[stem] = '_';
  plain = taken.claim(plain);
  if (plain != name) output.warn("has the field {} as {}", excerpt(name), excerpt(plain));
  return plain;
}

Scalar portable_type(const Column& column) {
  const Scalar type = column.plain_type();
  if (column.field.name == class_name && type == Scalar::uint8) return Scalar::int32;
  return is_long_integer(type) ? Scalar::float64 : type;
}

void write_packed(const Threads& threads, OutputFile& file, const CloudData& batch,
                  std::span<const Field> fields, int64_t row_size) {
  const std::vector<Column> columns = batch.columns();
  write_rows(threads, file, batch.size(), [&](Chunk chunk, Bytes& bytes) {
    bytes.resize((chunk.end - chunk.begin) * row_size);
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      std::byte* const packed = &bytes[(row - chunk.begin) * row_size];
      for (int axis = 0; axis < 3; ++axis) fields[axis].set(packed, batch.points(row, axis));
      for (size_t i = 0; i < columns.size(); ++i) fields[3 + i].set(packed, columns[i][row]);
    }
  });
}

void RoundedFields::look_at(const Threads& threads, const CloudData& batch) {
  for (const Column& column : batch.columns()) {
    if (!column.is_long()) continue;
    if (range_of(threads, batch.size(), [&](int64_t row) { return std::abs(column[row]); }).high >= 0x1p53)
      names_.insert(column.field.name);
  }
}

void RoundedFields::warn(const Output& output) const {
  for (const std::string& name : names_)
    output.warn("rounds the field {} to the 53 bits of a double; LAS and text keep it whole", excerpt(name));
}

}  // namespace kpconv::io
