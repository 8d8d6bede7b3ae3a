#pragma once

/// What the columns of a text file are: as the caller or a header names them, or else as the values suggest.

#include "io/text/table.hpp"

namespace kpconv::io {

/// A line taken as the names of the columns.
struct TableHeader {
  TableHeader(std::string_view text, char between);

  std::optional<size_t> find_axis(int axis) const;
  bool names_axes() const { return find_axis(0) && find_axis(1) && find_axis(2); }

  std::string_view line;
  char separator;
  std::vector<std::string> names;
  const char* end = nullptr;  ///< Of the last name.
};

/// Sets the `names` and `units` of a layout whose dialect is known. `rows` are the first points, and `units`
/// any line between them and the header.
void name_columns(const Input& input, const std::optional<TableHeader>& header, const Cells& units,
                  const std::vector<Cells>& rows, TableLayout& layout);

}  // namespace kpconv::io
