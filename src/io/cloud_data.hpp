#pragma once

#include <memory>
#include <optional>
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

/// "red", "green" or "blue".
bool is_color(std::string_view name);

/// One field of every point.
struct Column {
  Field field;
  View<const std::byte> records;

  double operator[](int64_t row) const { return field.get(records.row(row)); }
  /// A type that holds the values without the field's scale and offset.
  Scalar plain_type() const { return field.scaled() ? Scalar::float64 : field.type; }
};

/// What a file held beside its points' fields. Its own format's writer puts it back.
class Origin {
 public:
  virtual ~Origin() = default;

  /// What another format would lose, as phrases for a warning.
  virtual std::vector<std::string> extras() const = 0;

  /// What remains true of a cloud with other points. May round them to what the format stores.
  virtual std::unique_ptr<Origin> for_new_points(const ContextState& context, CloudData& cloud) const = 0;

  /// Whether a label of -1 leaves a point's class as it was.
  virtual bool keeps_unlabelled_class() const { return false; }
};

}  // namespace kpconv::io

namespace kpconv::detail {

struct CloudData {
  Array<double> points;
  bool single_precision = false;  ///< The coordinates came as floats.
  Array<std::byte> records;       ///< A row for each point, with the fields in it.
  std::vector<io::Field> fields;
  /// Kept apart from the records, since only the output's format decides which codes fit.
  std::optional<std::vector<int32_t>> labels;
  std::string format;
  Units units;
  std::unique_ptr<io::Origin> origin;  ///< Optional.

  int64_t size() const { return points.rows(); }

  /// The fields, with the labels as the classification.
  std::vector<io::Column> columns() const;
  /// The column of exactly this name, or else the first that differs only in case.
  std::optional<io::Column> find(std::string_view name) const;
  double color_range() const;

  /// Fills `points` from where the records hold x, y and z.
  void decode_points(const Threads& threads, std::span<const io::Field, 3> axes);
};

}  // namespace kpconv::detail
