#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/numbers.hpp"

struct zip;

namespace kpconv {

/// A zip archive in memory that outlives it. Throws `invalid_file`.
class ZipArchive {
 public:
  explicit ZipArchive(std::string_view bytes);

  /// The full name of the entry with this file name, in whatever folder.
  std::optional<std::string> locate(const std::string& file_name) const;

  /// An entry's unpacked size as the archive states it, for the caller to bound before reading.
  uint64_t size(const std::string& name) const;
  std::string read(const std::string& name) const;

 private:
  std::unique_ptr<zip, void (*)(zip*)> archive_;
};

}  // namespace kpconv
