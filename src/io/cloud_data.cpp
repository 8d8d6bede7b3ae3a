#include "io/cloud_data.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "io/strings.hpp"

namespace kpconv::io {
namespace {

auto find_column(std::vector<Column>& columns, std::string_view name) {
  const auto exact = std::find_if(columns.begin(), columns.end(),
                                  [&](const Column& column) { return column.field.name == name; });
  if (exact != columns.end()) return exact;
  return std::find_if(columns.begin(), columns.end(),
                      [&](const Column& column) { return same_name(column.field.name, name); });
}

}  // namespace

bool is_color(std::string_view name) {
  return same_name(name, "red") || same_name(name, "green") || same_name(name, "blue");
}

}  // namespace kpconv::io

namespace kpconv::detail {

CloudData CloudData::with_room(int64_t rows) const {
  return {.points = Array<double>(rows, 3),
          .single_precision = single_precision,
          .records = Array<std::byte>(rows, records.cols()),
          .fields = fields,
          .format = format,
          .units = units,
          .class_field = class_field,
          .crs = crs,
          .origin = origin};
}

std::string CloudData::stored_name(const io::Change& change) const {
  const auto find_field = [&](const std::string& name) {
    return std::ranges::find_if(fields,
                                [&](const io::Field& field) { return io::same_name(field.name, name); });
  };
  const std::string& name = change.field.name;
  if (name != io::class_name || find_field(name) != fields.end()) return name;
  // Or CloudCompare would go on showing the old classes.
  const auto prefixed = find_field(std::string(io::cloudcompare_prefix) + name);
  return prefixed == fields.end() ? name : prefixed->name;
}

std::vector<io::Column> CloudData::columns() const {
  std::vector<io::Column> all;
  all.reserve(fields.size() + changes.size());
  for (const io::Field& field : fields) all.push_back({field, records.view()});
  for (const io::Change& change : changes) {
    const auto stored = io::find_column(all, stored_name(change));
    (stored == all.end() ? all.emplace_back() : *stored) = change.column();
  }
  return all;
}

std::optional<std::span<const int32_t>> CloudData::labels() const {
  for (const io::Change& change : changes) {
    if (change.field.name == io::class_name)
      return std::span(reinterpret_cast<const int32_t*>(change.values.data()), size());
  }
  return std::nullopt;
}

std::optional<io::Column> CloudData::find(std::string_view name) const {
  std::vector<io::Column> all = columns();
  const auto found = io::find_column(all, name);
  return found == all.end() ? std::nullopt : std::optional(*found);
}

std::optional<io::Column> CloudData::find_standard(std::string_view name) const {
  std::optional<io::Column> column = find(name);
  if (!column) column = find(std::string(io::cloudcompare_prefix).append(name));
  if (!column && name == io::class_name) column = find("class");
  return column;
}

double CloudData::color_range() const {
  const auto recolors = [](const io::Change& change) { return io::is_color(change.field.name); };
  if (file && std::none_of(changes.begin(), changes.end(), recolors)) return file->color_range();
  // LAS asks for 16 bits, but many writers store 8 in them, so the values decide.
  double range = 0;
  for (const io::Column& column : columns()) {
    if (!io::is_color(column.field.name)) continue;
    range = std::max(range, io::is_integer(column.plain_type()) ? 255.0 : 1.0);
    if (io::size_of(column.plain_type()) == 1) continue;
    for (int64_t row = 0; row < size(); ++row) {
      const double value = column[row];
      if (value > 255) return io::widest_color_range;
      if (value > 1) range = 255;
    }
  }
  return range == 0 ? 255 : range;
}

}  // namespace kpconv::detail
