/// PLY's header, and how it divides the rest of the file.

#include <array>

#include "io/ply/ply.hpp"
#include "io/rows.hpp"

namespace kpconv::io {
namespace {

/// Both names of each `Scalar`. The 64-bit integers are not standard, but some writers use them.
constexpr std::array<std::array<std::string_view, 2>, 10> type_names{{{"uchar", "uint8"},
                                                                      {"char", "int8"},
                                                                      {"ushort", "uint16"},
                                                                      {"short", "int16"},
                                                                      {"uint", "uint32"},
                                                                      {"int", "int32"},
                                                                      {"uint64", "uint64"},
                                                                      {"int64", "int64"},
                                                                      {"float", "float32"},
                                                                      {"double", "float64"}}};

std::optional<Scalar> parse_type(std::string_view word) {
  for (size_t i = 0; i < type_names.size(); ++i) {
    if (same_name(word, type_names[i][0]) || same_name(word, type_names[i][1])) return static_cast<Scalar>(i);
  }
  return std::nullopt;
}

std::optional<PlyEncoding> parse_encoding(std::string_view word) {
  if (same_name(word, "ascii")) return PlyEncoding::text;
  if (same_name(word, "binary_little_endian")) return PlyEncoding::little_endian;
  if (same_name(word, "binary_big_endian")) return PlyEncoding::big_endian;
  return std::nullopt;
}

bool add_element(std::string_view rest, PlyHeader& header) {
  const std::string_view name = take_word(rest);
  const double count = parse_number(take_word(rest)).value_or(-1);
  if (!(count >= 0 && count < 0x1p53) || !Field{.type = Scalar::int64}.holds(count)) return false;
  header.elements.push_back({std::string(name), static_cast<int64_t>(count)});
  return take_word(rest).empty();
}

bool add_property(std::string_view line, std::string_view rest, PlyHeader& header) {
  PlyProperty property{.line = line};
  std::string_view word = take_word(rest);
  if (same_name(word, "list")) {
    property.count_type = parse_type(take_word(rest));
    if (!property.count_type) return false;
    word = take_word(rest);
  }
  const std::optional<Scalar> type = parse_type(word);
  property.name = trimmed(rest);  // Names with spaces are not standard, but occur.
  if (!type || property.name.empty() || header.elements.empty()) return false;
  property.type = *type;
  header.elements.back().properties.push_back(std::move(property));
  return true;
}

void find_vertices(const InputFile& file, PlyHeader& header) {
  const auto vertices =
      std::find_if(header.elements.begin(), header.elements.end(),
                   [](const PlyElement& element) { return same_name(element.name, "vertex"); });
  if (vertices == header.elements.end()) reject(file, "has no \"vertex\" element");
  for (const char* axis : {"x", "y", "z"}) {
    if (!vertices->find(axis)) reject(file, "has no vertex property \"{}\"", axis);
  }
  header.vertex_index = vertices - header.elements.begin();
}

/// Removes `count` values from `text`. False if it has fewer.
bool skip_values(PlyEncoding encoding, Scalar type, double count, std::string_view& text) {
  const double min_bytes = count * static_cast<double>(encoding == PlyEncoding::text ? 1 : size_of(type));
  if (!(count >= 0 && min_bytes <= static_cast<double>(text.size()))) return false;
  if (encoding != PlyEncoding::text) {
    text.remove_prefix(static_cast<size_t>(min_bytes));
    return true;
  }
  for (auto left = static_cast<int64_t>(count); left > 0; --left) {
    if (take_word(text).empty()) return false;
  }
  return true;
}

}  // namespace

std::string_view ply_type_name(Scalar type) { return type_names[static_cast<size_t>(type)][0]; }

std::optional<size_t> PlyElement::find(std::string_view wanted) const {
  std::optional<size_t> found;
  for (size_t i = 0; i < properties.size(); ++i) {
    if (properties[i].count_type) continue;
    if (properties[i].name == wanted) return i;
    if (!found && same_name(properties[i].name, wanted)) found = i;
  }
  return found;
}

std::optional<double> PlyHeader::value_of(std::string_view cell, Scalar type) const {
  if (encoding == PlyEncoding::text) return parse_number(take_word(cell));
  const ByteSpan stored = as_bytes(cell);
  const Field field{.type = type};
  if (encoding == PlyEncoding::little_endian) return field.get(stored.data());
  std::array<std::byte, sizeof(double)> swapped{};
  std::reverse_copy(stored.begin(), stored.end(), swapped.begin());
  return field.get(swapped.data());
}

bool PlyHeader::take_row(const PlyElement& element, std::string_view& text,
                         std::vector<std::string_view>& cells) const {
  cells.clear();
  for (const PlyProperty& property : element.properties) {
    const char* const start = text.data();
    const Scalar first_type = property.count_type.value_or(property.type);
    if (!skip_values(encoding, first_type, 1, text)) return false;
    if (property.count_type) {
      const double length = value_of({start, text.data()}, first_type).value_or(-1);
      if (!Field{.type = Scalar::int64}.holds(length) || !skip_values(encoding, property.type, length, text))
        return false;
    }
    cells.emplace_back(start, text.data());
  }
  return true;
}

bool starts_like_ply(std::string_view start) {
  start = without_byte_order_mark(start);
  return same_name(take_word(start), "ply");
}

PlyHeader parse_ply_header(const InputFile& file, std::string_view content) {
  PlyHeader header;
  header.newline = newline_of(content);
  std::string_view text = content;
  std::optional<PlyEncoding> encoding;
  for (int64_t number = 1;; ++number) {
    if (text.empty()) reject_endless_header(file, "end_header");
    const std::string_view line = take_line(text, header.newline);
    std::string_view rest = line;
    const std::string keyword = lower_case(take_word(rest));
    if (keyword == "end_header") break;
    bool understood = true;
    if (keyword == "comment" || keyword == "obj_info") {
      header.comments.push_back(line);
    } else if (keyword == "format") {
      encoding = parse_encoding(take_word(rest));
      understood = encoding.has_value();
    } else if (keyword == "element" || keyword == "property") {
      if (++header.declarations > max_declarations)
        reject(file, "has more than {} elements and properties", max_declarations);
      understood = keyword == "element" ? add_element(rest, header) : add_property(line, rest, header);
    } else {
      understood = starts_like_ply(line) || keyword.empty();
    }
    if (!understood) reject(file, "has a header whose line {} is not valid PLY: {}", number, excerpt(line));
  }
  if (!encoding) reject(file, "has no \"format\" line in its header");
  header.encoding = *encoding;
  header.size = content.size() - text.size();
  find_vertices(file, header);
  return header;
}

}  // namespace kpconv::io
