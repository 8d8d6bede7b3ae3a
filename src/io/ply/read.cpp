#include <fmt/format.h>

#include <array>

#include "io/ply/ply.hpp"
#include "io/rows.hpp"
#include "io/strings.hpp"

namespace kpconv::io {
namespace {

class Reader {
 public:
  Reader(const InputFile& file, std::shared_ptr<const PlyOrigin> ply)
      : file_(file),
        ply_(std::move(ply)),
        header_(ply_->header),
        is_text_(header_.encoding == PlyEncoding::text) {
    const PlyElement& vertices = header_.vertices();
    for (int axis = 0; axis < 3; ++axis) axes_[axis] = *vertices.find(std::string(1, "xyz"[axis]));
    for (size_t i = 0; i < vertices.properties.size(); ++i) {
      const PlyProperty& property = vertices.properties[i];
      if (property.count_type || std::find(axes_.begin(), axes_.end(), i) != axes_.end()) continue;
      fields_.push_back({property.name, property.type, record_size_});
      property_of_field_.push_back(i);
      record_size_ += size_of(property.type);
    }
  }

  CloudData describe() const {
    constexpr std::array encodings{"ASCII", "binary little-endian", "binary big-endian"};
    const auto is_float = [&](size_t index) {
      return header_.vertices().properties[index].type == Scalar::float32;
    };
    return {.single_precision = !is_text_ && std::all_of(axes_.begin(), axes_.end(), is_float),
            .records = Array<std::byte>(0, record_size_),
            .fields = fields_,
            .format = fmt::format("PLY, {}", encodings[static_cast<size_t>(header_.encoding)]),
            .origin = ply_};
  }

  /// Checks that all of an element is there, from `at` on, and leaves `at` after it.
  std::vector<Block> locate(const PlyElement& element, uint64_t& at) const {
    if (element.properties.empty()) return {};
    const bool is_vertex = &element == &header_.vertices();
    bool fixed_size = !is_text_;
    int64_t row_size = 0;
    for (const PlyProperty& property : element.properties) {
      fixed_size &= !property.count_type;
      row_size += size_of(property.type);
    }
    Scanner scanner(file_, at, is_text_ ? header_.newline : "");
    std::vector<std::string_view> cells;
    // The vertices' lines are split later, on all threads.
    const auto skip_row = [&](std::string_view& rest) {
      return is_text_ && is_vertex ? !take_filled_line(rest, header_.newline).empty()
                                   : take_row(element, scanner.piece(), rest, cells);
    };
    std::vector<Block> blocks =
        fixed_size
            ? even_blocks(at, std::min<int64_t>(element.count, (file_.size() - at) / row_size), row_size)
            : scanner.take_rows(element.count, skip_row);
    if (const int64_t found = points_in(blocks); found < element.count) {
      reject(file_, "is cut short: its header says {} {}, but it holds {}", element.count,
             is_vertex ? "points" : "of " + excerpt(element.name), found);
    }
    if (!blocks.empty()) at = blocks.back().start + blocks.back().bytes;
    return blocks;
  }

  void operator()(const Block& block, const Rows& rows) const {
    const Piece piece = read_piece(file_, block, rows.text);
    std::string_view rest = piece.text;
    std::vector<std::string_view> cells;
    for (int64_t row = 0; row < block.points; ++row) {
      if (!take_row(header_.vertices(), piece, rest, cells)) reject(file_, "changed while it was read");
      store_vertex(piece, cells, rows.points.row(row), rows.records.row(row));
    }
  }

 private:
  /// False at the end of the text.
  bool take_row(const PlyElement& element, const Piece& piece, std::string_view& rest,
                std::vector<std::string_view>& cells) const {
    if (!is_text_) return header_.take_row(element, rest, cells);
    const std::string_view line = take_filled_line(rest, header_.newline);
    if (line.empty()) return false;
    std::string_view words = line;
    const bool complete = header_.take_row(element, words, cells);
    if (complete && take_word(words).empty()) return true;
    reject(file_, "has too {} values for one {} in line {}: {}", complete ? "many" : "few",
           excerpt(element.name), piece.line_of(line), excerpt(line));
  }

  [[noreturn]] void reject_value(const Piece& piece, std::string_view cell,
                                 const PlyProperty& property) const {
    const std::string_view word = take_word(cell);
    reject(file_, "has {} in line {}, which is no {} as {} needs{}", excerpt(word), piece.line_of(word),
           ply_type_name(property.type), excerpt(property.name),
           word.find(',') != std::string_view::npos ? "; PLY has decimal points, and spaces between values"
                                                    : "");
  }

  void store_vertex(const Piece& piece, const std::vector<std::string_view>& cells, double* point,
                    std::byte* record) const {
    const std::vector<PlyProperty>& properties = header_.vertices().properties;
    for (int axis = 0; axis < 3; ++axis) {
      // Text keeps all of its digits, even where the header says float.
      const size_t index = axes_[axis];
      const std::optional<double> value = header_.value_of(cells[index], properties[index].type);
      if (!value) reject_value(piece, cells[index], properties[index]);
      point[axis] = *value;
    }
    for (size_t i = 0; i < fields_.size(); ++i) {
      const Field& field = fields_[i];
      const std::string_view cell = cells[property_of_field_[i]];
      if (is_text_) {
        const std::optional<double> value = header_.value_of(cell, field.type);
        if (!value || !field.holds(*value)) reject_value(piece, cell, properties[property_of_field_[i]]);
        field.set(record, *value);
        continue;
      }
      std::byte* const to = record + field.position;
      std::memcpy(to, cell.data(), cell.size());
      if (header_.encoding == PlyEncoding::big_endian) std::reverse(to, to + cell.size());
    }
  }

  const InputFile& file_;
  std::shared_ptr<const PlyOrigin> ply_;
  const PlyHeader& header_;
  bool is_text_;
  std::array<size_t, 3> axes_{};
  std::vector<Field> fields_;
  std::vector<size_t> property_of_field_;
  int64_t record_size_ = 0;
};

}  // namespace

std::vector<std::string> PlyOrigin::extras() const {
  std::vector<std::string> names;
  for (const PlyProperty& property : header.vertices().properties) {
    if (property.count_type) names.push_back("the list " + excerpt(property.name));
  }
  for (const PlyElement& element : header.elements) {
    if (&element != &header.vertices() && element.count != 0)
      names.push_back("the element " + excerpt(element.name));
  }
  return names;
}

std::unique_ptr<Origin> PlyOrigin::for_new_points(const ContextState& context, CloudData&) const {
  if (const std::vector<std::string> lost = extras(); !lost.empty()) {
    context.warn(fmt::format("subsampling leaves out {}", listed(lost)));
  }
  auto comments = std::make_unique<PlyComments>();
  comments->lines.assign(header.comments.begin(), header.comments.end());
  return comments;
}

Contents open_ply(const Input& input) {
  const InputFile& file = input.file;
  const auto ply = std::make_shared<PlyOrigin>();
  const PlyHeader& header = ply->header;
  ply->header_text = read_start(file);
  ply->header = parse_ply_header(file, ply->header_text);
  const Reader reader(file, ply);
  Contents contents{reader.describe(), {}, reader};
  uint64_t at = header.size;
  uint64_t vertices_end = 0;
  for (const PlyElement& element : header.elements) {
    const bool is_vertex = &element == &header.vertices();
    if (is_vertex) ply->before_vertices = file.read(header.size, at - header.size);
    std::vector<Block> blocks = reader.locate(element, at);
    if (!is_vertex) continue;
    contents.blocks = std::move(blocks);
    vertices_end = at;
  }
  require_room(file, header.vertices().count, std::ssize(header.vertices().properties));
  ply->after_vertices = file.read(vertices_end, file.size() - vertices_end);
  if (!trimmed(as_text(ply->after_vertices).substr(at - vertices_end)).empty())
    warn_of_surplus(input, file.size() - at, header.vertices().count);
  return contents;
}

}  // namespace kpconv::io
