#pragma once

/// The Point Cloud Library's PCD, as ascii, binary and binary_compressed.

#include "io/formats.hpp"

namespace kpconv::io {

constexpr int64_t max_pcd_values = 65536;
/// Each of a property's values gets a copy of its name.
constexpr size_t longest_pcd_name = 256;

struct PcdProperty {
  std::string name;
  Scalar type = Scalar::float32;
  int64_t count = 1;

  int64_t size() const { return count * size_of(type); }
  bool is_padding() const { return name == "_"; }
  /// Blue, green, red and alpha in the bytes of one number.
  bool is_packed_color() const;
};

enum class PcdEncoding { ascii, binary, binary_compressed };
constexpr std::array<std::string_view, 3> pcd_encodings{"ascii", "binary", "binary_compressed"};

/// The letter and the size that declare each `Scalar`.
inline char pcd_type_letter(Scalar type) { return "UIUIUIUIFF"[static_cast<size_t>(type)]; }

/// A file's header. A cloud's records are its binary rows, and its runs the rows as they were stored, or
/// decompressed.
struct PcdOrigin final : Origin {
  std::vector<std::string> comments;
  /// Empty once the points are no longer the file's.
  std::vector<PcdProperty> properties;
  int64_t height = 1;  ///< The rows of an organised cloud.
  std::string viewpoint = "0 0 0 1 0 0 0";
  PcdEncoding encoding = PcdEncoding::binary;
  std::string_view newline = "\n";

  int64_t row_size() const;
  /// Each value of a row, with packed colours taken apart and without padding.
  std::vector<Field> fields() const;

  std::vector<std::string> extras() const override;
  std::unique_ptr<Origin> for_new_points(const ContextState& context, CloudData& cloud) const override;
};

/// Calls `copy(in_rows, in_columns, bytes)` with the offsets of each value of the rows from `first` on.
/// Compressed data holds `count` points one property after another.
template <class Copy>
void transpose(const PcdOrigin& pcd, int64_t count, int64_t first, int64_t rows, const Copy& copy) {
  const int64_t row_size = pcd.row_size();
  int64_t position = 0;
  for (const PcdProperty& property : pcd.properties) {
    const int64_t size = property.size();
    for (int64_t row = 0; row < rows; ++row)
      copy(row * row_size + position, position * count + (first + row) * size, size);
    position += size;
  }
}

bool starts_like_pcd(std::string_view start);
Contents open_pcd(const Input& input);

}  // namespace kpconv::io
