#pragma once

#include <string>

#include "core/numbers.hpp"

namespace kpconv::io {

/// In the order of LAS's extra-byte types 1 to 10.
enum class Scalar { uint8, int8, uint16, int16, uint32, int32, uint64, int64, float32, float64 };

int64_t size_of(Scalar type);
inline bool is_integer(Scalar type) { return type < Scalar::float32; }

/// Where a value lies in a point's little-endian record, and how it is encoded.
struct Field {
  std::string name;
  Scalar type = Scalar::uint8;
  int64_t position = 0;  ///< Bytes from the start of the record.
  int first_bit = 0;
  int bits = 0;  ///< For a part of one byte; 0 is the whole scalar.
  double scale = 1;
  double offset = 0;  ///< The value is `stored * scale + offset`.

  bool scaled() const { return scale != 1 || offset != 0; }
  double get(const std::byte* record) const;
  /// Stores the nearest value that the field holds. An integer takes 0 for NaN.
  void set(std::byte* record, double value) const;
  /// Whether `set` would keep the value, apart from a floating-point type's rounding.
  bool holds(double value) const;
};

}  // namespace kpconv::io
