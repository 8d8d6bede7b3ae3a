#include "io/field.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "io/bytes.hpp"

namespace kpconv::io {
namespace {

/// Calls `body` with a zero of the type.
template <class Body>
auto with_type(Scalar type, const Body& body) {
  switch (type) {
    case Scalar::uint8:
      return body(std::uint8_t{});
    case Scalar::int8:
      return body(std::int8_t{});
    case Scalar::uint16:
      return body(std::uint16_t{});
    case Scalar::int16:
      return body(std::int16_t{});
    case Scalar::uint32:
      return body(uint32_t{});
    case Scalar::int32:
      return body(int32_t{});
    case Scalar::uint64:
      return body(uint64_t{});
    case Scalar::int64:
      return body(int64_t{});
    case Scalar::float32:
      return body(float{});
    case Scalar::float64:
      break;
  }
  return body(double{});
}

template <class T>
T nearest(double value) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<double>(Limits::min())) return Limits::min();
    if (value >= static_cast<double>(Limits::max())) return Limits::max();
    return static_cast<T>(std::rint(value));
  } else {
    return static_cast<T>(value);
  }
}

}  // namespace

int64_t size_of(Scalar type) {
  return with_type(type, [](auto zero) { return int64_t{sizeof zero}; });
}

double Field::get(const std::byte* record) const {
  if (bits != 0) {
    return ((load<std::uint8_t>(record + position) >> first_bit) & ((1 << bits) - 1)) +
           (overflow != 0 ? load<std::uint8_t>(record + overflow) : 0);
  }
  const double stored = with_type(
      type, [&](auto zero) { return static_cast<double>(load<decltype(zero)>(record + position)); });
  return scaled() ? stored * scale + offset : stored;
}

void Field::get(View<const std::byte> records, View<double> values) const {
  if (bits != 0) {
    const int64_t at = position, shift = first_bit, mask = (1 << bits) - 1, more = overflow;
    for (int64_t row = 0; row < values.rows; ++row) {
      const std::byte* const record = records.row(row);
      values(row) = static_cast<double>((load<std::uint8_t>(record + at) >> shift & mask) +
                                        (more != 0 ? load<std::uint8_t>(record + more) : 0));
    }
    return;
  }
  with_type(type, [&, at = position, factor = scale, shift = offset, scales = scaled()](auto zero) {
    for (int64_t row = 0; row < values.rows; ++row) {
      const auto stored = static_cast<double>(load<decltype(zero)>(records.row(row) + at));
      values(row) = scales ? stored * factor + shift : stored;
    }
  });
}

void Field::set(std::byte* record, double value) const {
  std::byte* const to = record + position;
  if (bits != 0) {
    const int largest = (1 << bits) - 1;
    const int whole = nearest<std::uint8_t>(value);
    const int part = whole <= largest ? whole : overflow != 0 ? 0 : largest;
    if (overflow != 0) record[overflow] = static_cast<std::byte>(whole - part);
    *to = (*to & ~static_cast<std::byte>(largest << first_bit)) | static_cast<std::byte>(part << first_bit);
    return;
  }
  const double stored = scaled() ? (value - offset) / scale : value;
  with_type(type, [&](auto zero) { store(to, nearest<decltype(zero)>(stored)); });
}

bool Field::holds(double value) const {
  if (!is_integer(type)) return true;
  if (bits != 0 && overflow == 0 && value >= (1 << bits)) return false;
  const double stored = (value - offset) / scale;
  return with_type(type,
                   [&](auto zero) { return static_cast<double>(nearest<decltype(zero)>(stored)) == stored; });
}

}  // namespace kpconv::io
