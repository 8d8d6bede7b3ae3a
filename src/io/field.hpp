#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include <kpconv/array.hpp>

#include "core/numbers.hpp"

namespace kpconv::io {

/// In the order of LAS's extra-byte types 1 to 10.
enum class Scalar { uint8, int8, uint16, int16, uint32, int32, uint64, int64, float32, float64 };

int64_t size_of(Scalar type);
inline bool is_integer(Scalar type) { return type < Scalar::float32; }
inline bool is_long_integer(Scalar type) { return type == Scalar::uint64 || type == Scalar::int64; }

/// Where a value lies in a point's little-endian record, and how it is encoded.
struct Field {
  std::string name;
  Scalar type = Scalar::uint8;
  int64_t position = 0;  ///< Bytes from the start of the record.
  int first_bit = 0;
  int bits = 0;  ///< For a part of one byte; 0 is the whole scalar.
  double scale = 1;
  double offset = 0;  ///< The value is `stored * scale + offset`.
  std::string description;
  std::optional<double> no_data;  ///< The value that stands for none.
  /// For a part of a byte: the position of a whole byte that holds a larger value in its place, or 0.
  int64_t overflow = 0;

  bool scaled() const { return scale != 1 || offset != 0; }
  double get(const std::byte* record) const;
  /// The same for many records, into one column.
  void get(View<const std::byte> records, View<double> values) const;
  /// Stores the nearest value that the field holds. An integer takes 0 for NaN.
  void set(std::byte* record, double value) const;
  /// Whether `set` would keep the value, apart from a floating-point type's rounding.
  bool holds(double value) const;
};

/// What is true of all of some values.
struct Range {
  double low = HUGE_VAL;  ///< Like `high`, without NaN.
  double high = -HUGE_VAL;
  bool whole = true;
  bool has_nan = false;

  void include(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
    whole &= std::trunc(value) == value;
    has_nan |= std::isnan(value);
  }
  void include(const Range& other) {
    *this = {std::min(low, other.low), std::max(high, other.high), whole && other.whole,
             has_nan || other.has_nan};
  }
  bool within(double minimum, double maximum) const { return !has_nan && low >= minimum && high <= maximum; }
  /// For a field without a scale.
  bool fits(const Field& field) const {
    return !is_integer(field.type) || (whole && (low > high || (field.holds(low) && field.holds(high))));
  }
};

}  // namespace kpconv::io
