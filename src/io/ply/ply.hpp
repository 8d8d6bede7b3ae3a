#pragma once

/// PLY, as text and in both byte orders.

#include "io/formats.hpp"

namespace kpconv::io {

/// Of elements and properties together.
constexpr size_t max_declarations = 4096;

struct PlyProperty {
  std::string name;
  Scalar type = Scalar::uint8;
  std::optional<Scalar> count_type;  ///< For a list.
  std::string_view line;             ///< Its declaration, without the line's end.
};

struct PlyElement {
  std::string name;
  int64_t count = 0;
  std::vector<PlyProperty> properties;

  /// The scalar property of exactly this name, or else the first that differs only in case.
  std::optional<size_t> find(std::string_view wanted) const;
};

enum class PlyEncoding { text, little_endian, big_endian };

/// The views point into the header's text.
struct PlyHeader {
  PlyEncoding encoding = PlyEncoding::text;
  std::string_view newline;
  std::vector<std::string_view> comments;  ///< The whole `comment` and `obj_info` lines.
  std::vector<PlyElement> elements;
  size_t vertex_index = 0;
  size_t declarations = 0;
  size_t size = 0;

  const PlyElement& vertices() const { return elements[vertex_index]; }

  /// The number in a cell. Null if the text is none.
  std::optional<double> value_of(std::string_view cell, Scalar type) const;
  /// Removes a row from `text`, and gives the part that each property takes. False if `text` ends first or a
  /// list's length makes no sense.
  bool take_row(const PlyElement& element, std::string_view& text,
                std::vector<std::string_view>& cells) const;
};

bool starts_like_ply(std::string_view start);
PlyHeader parse_ply_header(const InputFile& file, std::string_view content);
std::string_view ply_type_name(Scalar type);

/// The file without its vertices. A cloud's records hold their scalars, and its runs their bytes.
struct PlyOrigin final : Origin {
  std::string header_text;
  PlyHeader header;
  Bytes before_vertices;
  Bytes after_vertices;

  std::vector<std::string> extras() const override;
  std::unique_ptr<Origin> for_new_points(const ContextState& context, CloudData& cloud) const override;
};

/// What is left of a PLY file once its vertices are replaced.
struct PlyComments final : Origin {
  std::vector<std::string> lines;

  std::vector<std::string> extras() const override { return {}; }
  std::unique_ptr<Origin> for_new_points(const ContextState&, CloudData&) const override {
    return std::make_unique<PlyComments>(*this);
  }
};

Contents open_ply(const Input& input);

}  // namespace kpconv::io
