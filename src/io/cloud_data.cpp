#include "io/cloud_data.hpp"

#include <algorithm>

#include "io/text.hpp"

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

std::vector<io::Column> CloudData::columns() const {
  std::vector<io::Column> all;
  all.reserve(fields.size() + 1);
  for (const io::Field& field : fields) all.push_back({field, records.view()});
  if (!labels) return all;
  const io::Column label_column{
      {std::string(io::class_name), io::Scalar::int32},
      {reinterpret_cast<const std::byte*>(labels->data()), size(), sizeof(int32_t)}};
  const auto stored = io::find_column(all, io::class_name);
  (stored == all.end() ? all.emplace_back() : *stored) = label_column;
  return all;
}

std::optional<io::Column> CloudData::find(std::string_view name) const {
  std::vector<io::Column> all = columns();
  const auto found = io::find_column(all, name);
  return found == all.end() ? std::nullopt : std::optional(*found);
}

double CloudData::color_range() const {
  // LAS asks for 16 bits, but many writers store 8 in them, so the values decide.
  double range = 0;
  for (const io::Column& column : columns()) {
    if (!io::is_color(column.field.name)) continue;
    range = std::max(range, io::is_integer(column.plain_type()) ? 255.0 : 1.0);
    if (io::size_of(column.plain_type()) == 1) continue;
    for (int64_t row = 0; row < size(); ++row) {
      const double value = column[row];
      if (value > 255) return 65535;
      if (value > 1) range = 255;
    }
  }
  return range == 0 ? 255 : range;
}

void CloudData::decode_points(const Threads& threads, std::span<const io::Field, 3> axes) {
  points = Array<double>(records.rows(), 3);
  threads.parallel_for(size(), io::point_grain, [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      for (int axis = 0; axis < 3; ++axis) points(row, axis) = axes[axis].get(&records(row));
    }
  });
}

}  // namespace kpconv::detail
