#pragma once

#include <bit>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "core/numbers.hpp"

namespace kpconv::io {

static_assert(std::endian::native == std::endian::little, "records are read in the machine's byte order");

using Bytes = std::vector<std::byte>;
using ByteSpan = std::span<const std::byte>;

template <class T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void store(std::byte* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

inline ByteSpan as_bytes(std::string_view text) { return std::as_bytes(std::span(text)); }

inline std::string_view as_text(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The text in a slot of fixed width, which ends at the first zero.
inline std::string_view slot_text(ByteSpan slot) {
  const std::string_view text = as_text(slot);
  return text.substr(0, text.find('\0'));
}

inline void append(Bytes& to, ByteSpan bytes) { to.insert(to.end(), bytes.begin(), bytes.end()); }

template <class T>
void append_number(Bytes& to, T value) {
  append(to, std::as_bytes(std::span(&value, 1)));
}

}  // namespace kpconv::io
