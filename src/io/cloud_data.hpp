#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <kpconv/cloud.hpp>

#include "core/context_state.hpp"
#include "io/field.hpp"

namespace kpconv::io {

using detail::CloudData;
using detail::ContextState;

/// The points in one piece of a parallel pass.
constexpr int64_t point_grain = 16384;

constexpr std::string_view class_name = "classification";
/// CloudCompare puts this before the name of each field but the colours.
constexpr std::string_view cloudcompare_prefix = "scalar_";

/// LAS counts GPS time from the start of a week, or else from 2011. No time of the first kind is larger.
constexpr double seconds_in_week = 604800;

/// "red", "green" or "blue".
bool is_color(std::string_view name);

constexpr double widest_color_range = 65535;

/// One field of every point.
struct Column {
  Field field;
  View<const std::byte> records;
  bool changed = false;  ///< A program set it.

  double operator[](int64_t row) const { return field.get(records.row(row)); }
  /// Whether it holds 64-bit integers, whose digits a double may lose.
  bool is_long() const { return is_long_integer(plain_type()); }
  const std::byte* bytes_of(int64_t row) const { return records.row(row) + field.position; }
  /// A type that holds the values without the field's scale and offset.
  Scalar plain_type() const { return field.scaled() ? Scalar::float64 : field.type; }
};

/// A field that a program set. It is kept apart from the records, since only the output's format decides
/// where it goes and which values fit.
struct Change {
  Field field;
  Array<std::byte> values;

  Column column() const { return {field, values.view(), true}; }
};

/// Consecutive points as their file spells them, for a writer that changes nothing else.
struct Run {
  int64_t first_row = 0;
  int64_t rows = 0;
  std::string text;
};

/// The file that a batch is part of.
class Source {
 public:
  virtual ~Source() = default;
  virtual double color_range() const = 0;
};

/// What a file held beside its points' fields. Its own format's writer puts it back.
class Origin {
 public:
  virtual ~Origin() = default;

  /// What another format would lose, as phrases for a warning.
  virtual std::vector<std::string> extras() const = 0;

  /// What remains true of a cloud with other points, if anything. May round them to what the format stores.
  virtual std::unique_ptr<Origin> for_new_points(const ContextState& context, CloudData& cloud) const = 0;

  /// Whether a label of -1 leaves a point's class as it was.
  virtual bool has_las_classes() const { return false; }
};

}  // namespace kpconv::io

namespace kpconv::detail {

struct CloudData {
  Array<double> points;
  bool single_precision = false;  ///< The coordinates came as floats.
  Array<std::byte> records;       ///< A row for each point, with the fields in it.
  std::vector<io::Field> fields;
  std::vector<io::Change> changes;
  std::vector<io::Run> runs;  ///< Only for the formats that need them.
  std::string format;
  Units units{.assumed = true};
  std::string class_field;  ///< As the caller named it, or empty.
  std::string crs;
  std::shared_ptr<const io::Origin> origin;  ///< Optional.
  std::shared_ptr<const io::Source> file;    ///< For a batch.
  int64_t first_point = 0;                   ///< A batch's place in its file.

  int64_t size() const { return points.rows(); }
  /// The same description, with room for this many points and no changes.
  CloudData with_room(int64_t rows) const;

  /// The fields in their order, with the changes in place or else at the end.
  std::vector<io::Column> columns() const;
  /// The classification, if it was set.
  std::optional<std::span<const int32_t>> labels() const;
  /// The column of exactly this name, or else the first that differs only in case.
  std::optional<io::Column> find(std::string_view name) const;
  /// The same, or else the column that other programs use for this field of LAS.
  std::optional<io::Column> find_standard(std::string_view name) const;
  std::optional<io::Column> classes() const {
    return class_field.empty() || labels() ? find_standard(io::class_name) : find(class_field);
  }
  /// The name of the field that a change replaces, or would have if there is none.
  std::string stored_name(const io::Change& change) const;
  double color_range() const;
};

}  // namespace kpconv::detail
