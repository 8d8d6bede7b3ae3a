#pragma once

/// Files built byte by byte from the specifications, with none of the library's code.

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include <kpconv/cloud.hpp>

#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {

using Values = std::vector<double>;

/// The little-endian bytes of the values.
template <class... T>
std::string packed(T... values) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  return bytes;
}

template <class T>
T number_at(const std::string& bytes, std::size_t position) {
  T value{};
  REQUIRE(bytes.copy(reinterpret_cast<char*>(&value), sizeof value, position) == sizeof value);
  return value;
}

template <class... T>
void put(std::string& bytes, std::size_t position, T... values) {
  const std::string part = packed(values...);
  bytes.replace(position, part.size(), part);
}

inline bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

std::string vlr(const std::string& user, int id, const std::string& payload);
std::string evlr(const std::string& user, int id, const std::string& payload);
/// One entry of the VLR that describes extra bytes.
std::string extra_bytes_entry(int type, const std::string& name);

struct LasFile {
  int minor_version = 2;
  int point_format = 0;
  int extra_bytes = 0;
  int encoding = 0;
  double scale = 0.001;
  double offset = 0;
  std::vector<std::string> vlrs;
  std::string padding;
  std::vector<std::string> records;
  std::vector<std::string> evlrs;

  /// Adds a record with these stored coordinates and zeros.
  std::string& add(std::int32_t x, std::int32_t y = 0, std::int32_t z = 0);
  /// Adds records of noise.
  void add_random(int count);
  std::size_t points_start() const;
  std::string bytes() const;
};

Values coordinates(const Cloud& cloud);
Cloud cloud_of(const Values& xyz);

/// Skips the test in a build without LAZ.
void need_laz();

/// A folder, and a context that keeps its warnings.
struct Files {
  explicit Files(int threads = 0);

  Cloud read(const std::string& name, const std::string& content);
  Cloud read(const LasFile& las) { return read("in.las", las.bytes()); }
  /// The bytes of the file.
  std::string written(const Cloud& cloud, const std::string& name);
  /// The cloud as it comes back from the file.
  Cloud through(const Cloud& cloud, const std::string& name);
  void check_refused(const std::string& name, const std::string& content,
                     std::initializer_list<std::string> parts, ErrorCode code = ErrorCode::invalid_file);
  /// Checks that `check_writable` and `write` both refuse, and that the folder gains nothing.
  void check_unwritable(const Cloud& cloud, const std::string& name, std::initializer_list<std::string> parts,
                        ErrorCode code = ErrorCode::unsupported);
  std::ptrdiff_t file_count() const;

  TemporaryFolder folder;
  std::string warnings;
  Context context;
};

}  // namespace kpconv::test
