#include <fmt/ranges.h>

#include "io/rows.hpp"
#include "io/strings.hpp"
#include "io/text/table.hpp"

namespace kpconv::io {
namespace {

std::string extension_of(const Output& output) { return lower_case(output.path.extension().string()); }

/// Readers of `.xyz` and `.pts` expect no header, but pass over comments.
std::string header_line(const Output& output, const std::vector<std::string>& names, char separator,
                        std::string_view newline) {
  const bool as_comment = extension_of(output) != ".txt" && extension_of(output) != ".csv";
  return fmt::format("{}{}{}", as_comment ? "# " : "", fmt::join(names, std::string(1, separator)), newline);
}

void write_table_header(const Output& output, OutputFile& file, std::string_view text, size_t columns) {
  write_header(output, file, text, columns, max_columns, "columns");
}

/// Copies the source's lines, with each change in place of its namesake or else at the end.
class ChangedTable final : public Sink {
 public:
  ChangedTable(const Output& output, const CloudData& first, std::shared_ptr<const TableOrigin> table,
               OutputFile& file)
      : Sink(output, file), table_(std::move(table)) {
    const TableLayout& layout = table_->layout;
    std::vector<std::string> added;
    for (const Change& change : first.changes) {
      const auto is = [](std::string_view wanted) {
        return [=](const std::string& name) { return same_name(name, wanted); };
      };
      std::string name = first.stored_name(change);
      auto column = std::ranges::find_if(layout.names, is(name));
      // Classes in words cannot be had back from codes, so they stay beside them.
      if (name == class_name && std::ranges::any_of(table_->text_columns, is(name))) {
        column = std::ranges::find_if(layout.names, is("class"));
        if (layout.header_end == 0 || lower_case(layout.header).find(class_name) != std::string::npos)
          name = "class";
      }
      if (column == layout.names.end()) added.push_back(name);
      splicer_.replaced.push_back(
          column == layout.names.end() ? std::nullopt : std::optional<size_t>(column - layout.names.begin()));
    }
    splicer_.separator = layout.dialect.separator;
    splicer_.take_row = [&layout](std::string_view& text, Cells& cells) {
      layout.dialect.split(layout.take_row(text), cells);
      cells.resize(layout.names.size());
    };
    splicer_.append_value = [&dialect = layout.dialect](Bytes& bytes, const Change& change, int64_t row) {
      const bool quoted = dialect.decimal_mark == dialect.separator && !is_integer(change.field.type);
      if (quoted) bytes.push_back(std::byte{'"'});
      const auto start = std::ssize(bytes);
      append_text_value(bytes, change, row);
      std::replace(bytes.begin() + start, bytes.end(), std::byte{'.'},
                   static_cast<std::byte>(dialect.decimal_mark));
      if (quoted) bytes.push_back(std::byte{'"'});
    };
    write_table_header(output, file, preamble_with(added), layout.names.size() + added.size());
  }

  void write(const CloudData& batch) override {
    splicer_.write(threads_, batch, [&](ByteSpan bytes) { file_.write(bytes); });
  }

  void finish() override { file_.write(table_->ending); }

 private:
  std::string preamble_with(const std::vector<std::string>& added) const {
    const TableLayout& layout = table_->layout;
    std::string text = layout.preamble;
    if (added.empty()) return text;
    if (layout.header_end != 0) {
      const std::string separator(1, layout.header_separator);
      return text.insert(layout.header_end, fmt::format("{}{}", separator, fmt::join(added, separator)));
    }
    // Nothing else would tell what the new columns are. A count stays next to its points.
    std::vector<std::string> names = layout.names;
    names.insert(names.end(), added.begin(), added.end());
    const bool first = layout.counted || !text.ends_with(layout.dialect.newline.back());
    const size_t earliest = std::max(layout.remarks_end, text.size() - without_byte_order_mark(text).size());
    return text.insert(first ? earliest : text.size(),
                       header_line(output_, names, layout.dialect.separator, layout.dialect.newline));
  }

  std::shared_ptr<const TableOrigin> table_;
  Splicer splicer_;
};

class NewTable final : public Sink {
 public:
  NewTable(const Output& output, const CloudData& first, OutputFile& file)
      : Sink(output, file), separator_(extension_of(output) == ".csv" ? ',' : ' ') {
    const bool is_pts = extension_of(output) == ".pts";
    const std::vector<Column> columns = first.columns();
    const auto add_named = [&](std::string_view name) {
      const auto column = std::find_if(columns.begin(), columns.end(),
                                       [&](const Column& c) { return same_name(c.field.name, name); });
      if (column != columns.end()) kept_.push_back(column - columns.begin());
    };
    if (is_pts) {
      for (const char* name : {"intensity", "red", "green", "blue", class_name.data()}) add_named(name);
    }
    std::vector<std::string> dropped;
    for (size_t i = 0; i < columns.size(); ++i) {
      if (is_pts && std::count(kept_.begin(), kept_.end(), i) != 0) continue;
      if (is_pts && !columns[i].changed) {
        dropped.push_back(columns[i].field.name);
      } else {
        kept_.push_back(i);
      }
    }
    warn_of_dropped(output, first, dropped);

    std::vector<std::string> names{"x", "y", "z"};
    TakenNames taken{"x", "y", "z"};
    for (const size_t i : kept_) names.push_back(claim_plain_name(output, columns[i].field.name, taken));
    const std::string layout = lower_case(fmt::format("{}", fmt::join(names, " ")));
    const bool self_evident =
        is_pts ? layout == "x y z" || layout == "x y z intensity" ||
                     (layout == "x y z intensity red green blue" && first.color_range() == 255)
               : layout == "x y z" && extension_of(output) == ".xyz";
    if (!self_evident)
      write_table_header(output, file, header_line(output, names, separator_, "\n"), names.size());
    if (is_pts) file.write(as_bytes(fmt::format("{}\n", output.count)));
  }

  void write(const CloudData& batch) override {
    const std::vector<Column> columns = batch.columns();
    write_rows(threads_, file_, batch.size(), [&](Chunk chunk, Bytes& bytes) {
      const auto add = [&](double value, Scalar type) {
        append_text(bytes, value, type);
        bytes.push_back(static_cast<std::byte>(separator_));
      };
      for (int64_t row = chunk.begin; row < chunk.end; ++row) {
        for (int axis = 0; axis < 3; ++axis) {
          // The shortest text of a large float can lie far from it, for a reader that takes doubles.
          const double value = batch.points(row, axis);
          add(value, batch.single_precision && std::abs(value) < 512 ? Scalar::float32 : Scalar::float64);
        }
        for (const size_t i : kept_) {
          if (!columns[i].is_long()) {
            add(columns[i][row], columns[i].plain_type());
          } else if (const std::byte* stored = columns[i].bytes_of(row);
                     columns[i].field.type == Scalar::int64) {
            append(bytes, as_bytes(fmt::format("{}{}", load<int64_t>(stored), separator_)));
          } else {
            append(bytes, as_bytes(fmt::format("{}{}", load<uint64_t>(stored), separator_)));
          }
        }
        bytes.back() = std::byte{'\n'};
      }
    });
  }

 private:
  char separator_;
  std::vector<size_t> kept_;  ///< Among the cloud's columns.
};

std::unique_ptr<Sink> create(const Output& output, const CloudData& first, OutputFile& file) {
  if (auto table = std::dynamic_pointer_cast<const TableOrigin>(first.origin)) {
    const std::string extension = extension_of(output);
    const char separator = table->layout.dialect.separator;
    if (extension == table->extension || extension == ".txt" ||
        (extension == ".csv" && (separator == ',' || separator == ';')))
      return std::make_unique<ChangedTable>(output, first, std::move(table), file);
  }
  return std::make_unique<NewTable>(output, first, file);
}

}  // namespace

Format table_format() { return {"text", ".xyz .txt .csv .pts .asc", nullptr, open_table, nullptr, create}; }

}  // namespace kpconv::io
