#include <fmt/format.h>

#include <charconv>

#include <limits>

#include "io/rows.hpp"
#include "io/strings.hpp"
#include "io/text/table.hpp"

namespace kpconv::io {
namespace {

/// What a column holds.
struct Content {
  Range range;
  bool has_words = false;
  bool all_integers = true;  ///< Each is spelt as one, and fits 64 bits.

  bool has_numbers() const { return range.low <= range.high; }
};

std::optional<int64_t> integer_in(std::string_view cell) {
  cell = unquoted(cell);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  return error == std::errc() && end == cell.data() + cell.size() ? std::optional(value) : std::nullopt;
}

Scalar narrowest_type(std::string_view name, const Content& content) {
  const Range& range = content.range;
  for (const Scalar type : {Scalar::uint8, Scalar::uint16, Scalar::int32}) {
    if (range.fits({.type = type}) && (type == Scalar::int32 || !same_name(name, class_name))) return type;
  }
  // Nanoseconds since 1970 have more digits than a double.
  return content.all_integers && std::max(-range.low, range.high) >= 0x1p53 ? Scalar::int64 : Scalar::float64;
}

class Reader {
 public:
  Reader(const InputFile& file, std::shared_ptr<const TableOrigin> table)
      : file_(file), table_(std::move(table)), layout_(table_->layout) {
    for (size_t column = 0; column < layout_.names.size(); ++column) {
      const std::string& name = layout_.names[column];
      if (name == "x" || name == "y" || name == "z") {
        axes_[name[0] - 'x'] = column;
      } else if (name != "_") {
        field_columns_.push_back(column);
      }
    }
  }

  /// Reads all the blocks, since any line may hold what changes a column's type.
  void choose_fields(const Input& input, const std::vector<Block>& blocks, CloudData& header,
                     std::vector<std::string>& text_columns) {
    const Threads& threads = input.context.threads;
    std::vector<std::vector<Content>> of_worker(threads.count(), std::vector<Content>(layout_.names.size()));
    threads.parallel_for(field_columns_.empty() ? 0 : std::ssize(blocks), 1, [&](Chunk chunk) {
      std::string text;
      std::vector<Content> contents = of_worker[chunk.worker];
      for_each_row(blocks[chunk.index], text, [&](const Piece&, const Cells& cells, int64_t) {
        for (const size_t column : field_columns_) {
          const std::optional<double> value = layout_.dialect.number(cells[column]);
          contents[column].range.include(value.value_or(NAN));
          contents[column].has_words |= !value && !is_missing(cells[column]);
          contents[column].all_integers = contents[column].all_integers && integer_in(cells[column]);
        }
      });
      of_worker[chunk.worker] = contents;
    });
    int64_t record_size = 0;
    for (const size_t column : std::exchange(field_columns_, {})) {
      const std::string& name = layout_.names[column];
      Content content;
      for (const std::vector<Content>& part : of_worker) {
        content.range.include(part[column].range);
        content.has_words |= part[column].has_words;
        content.all_integers &= part[column].all_integers;
      }
      // Among measurements a word is a fault, which decoding reports with its line.
      const bool measured = is_color(name) || same_name(name, "intensity") || same_name(name, class_name);
      if (content.has_words && !(measured && content.has_numbers())) {
        text_columns.push_back(name);
        if (content.has_numbers()) {
          input.context.warn(
              fmt::format("{} has words among the numbers of the column {}, so that is kept as text",
                          file_.path().string(), excerpt(name)));
        }
        continue;
      }
      field_columns_.push_back(column);
      fields_.push_back({name, narrowest_type(name, content), record_size});
      record_size += size_of(fields_.back().type);
    }
    header.fields = fields_;
    header.records = Array<std::byte>(0, record_size);
  }

  void operator()(const Block& block, const Rows& rows) const {
    for_each_row(block, rows.text, [&](const Piece& piece, const Cells& cells, int64_t row) {
      const auto value_of = [&](size_t column, bool may_be_missing) -> double {
        if (const std::optional<double> value = layout_.dialect.number(cells[column])) return *value;
        if (may_be_missing && is_missing(cells[column])) return NAN;
        const bool has_mark = cells[column].find_first_of(".,") != std::string_view::npos;
        reject(file_, "has {} in line {}, which is no number as the column {} needs; see {}",
               excerpt(cells[column]), piece.line_of(cells[column]), excerpt(layout_.names[column]),
               has_mark ? "--decimal and --columns" : "--columns");
      };
      for (int axis = 0; axis < 3; ++axis) rows.points(row, axis) = value_of(axes_[axis], false);
      for (size_t i = 0; i < fields_.size(); ++i) {
        if (fields_[i].type == Scalar::int64) {
          store(&rows.records(row, fields_[i].position), integer_in(cells[field_columns_[i]]).value_or(0));
        } else {
          fields_[i].set(rows.records.row(row), value_of(field_columns_[i], true));
        }
      }
    });
  }

 private:
  template <class Body>
  void for_each_row(const Block& block, std::string& storage, const Body& body) const {
    const Piece piece = read_piece(file_, block, storage);
    std::string_view rest = piece.text;
    const size_t columns = layout_.names.size();
    Cells cells;
    for (int64_t row = 0; row < block.points; ++row) {
      const std::string_view line = layout_.take_row(rest);
      if (line.empty()) reject(file_, "changed while it was read");
      layout_.dialect.split(line, cells);
      while (cells.size() > columns && unquoted(cells.back()).empty()) cells.pop_back();
      if (cells.size() != columns) {
        const bool commas = layout_.dialect.separator == ',' && cells.size() > columns;
        reject(file_, "has {} columns, but {} in line {}: {}{}", columns, cells.size(), piece.line_of(line),
               excerpt(line), commas ? "; decimal commas need another separator, or quotes" : "");
      }
      body(piece, cells, row);
    }
  }

  const InputFile& file_;
  std::shared_ptr<const TableOrigin> table_;
  const TableLayout& layout_;
  std::array<size_t, 3> axes_{};
  std::vector<size_t> field_columns_;
  std::vector<Field> fields_;
};

}  // namespace

std::vector<std::string> TableOrigin::extras() const {
  std::vector<std::string> names;
  for (const std::string& name : text_columns) names.push_back("the text column " + excerpt(name));
  return names;
}

std::unique_ptr<Origin> TableOrigin::for_new_points(const ContextState& context, CloudData&) const {
  if (!text_columns.empty()) context.warn(fmt::format("subsampling leaves out {}", listed(extras())));
  return nullptr;
}

Contents open_table(const Input& input) {
  const InputFile& file = input.file;
  const auto table = std::make_shared<TableOrigin>();
  int64_t announced = 0;
  table->layout = find_layout(input, announced);
  table->extension = lower_case(file.path().extension().string());
  const TableLayout& layout = table->layout;

  Contents contents;
  contents.blocks = Scanner(file, layout.preamble.size(), layout.dialect.newline)
                        .take_rows(std::numeric_limits<int64_t>::max(), [&](std::string_view& text) {
                          // Without a point, the same lines are shown again.
                          int64_t more = 0;
                          if (layout.take_row(text, &more).empty()) return false;
                          announced = sum_of_counts(announced, more);
                          return true;
                        });
  const int64_t count = points_in(contents.blocks);
  if (count < announced)
    reject(file, "is cut short: its count line says {} points, but it holds {}", announced, count);
  if (layout.counted && count > announced)
    input.context.warn(
        fmt::format("{} says {} points, but holds {}; all are read", file.path().string(), announced, count));
  if (file.size() == 0) input.context.warn(fmt::format("{} is empty", file.path().string()));
  require_room(file, count, std::ssize(layout.names));
  const uint64_t end =
      count == 0 ? layout.preamble.size() : contents.blocks.back().start + contents.blocks.back().bytes;
  table->ending = file.read(end, file.size() - end);

  Reader reader(file, table);
  reader.choose_fields(input, contents.blocks, contents.header, table->text_columns);
  contents.decode = reader;
  contents.header.format = "text";
  contents.header.units = layout.units.units();
  contents.header.origin = table;
  return contents;
}

}  // namespace kpconv::io
