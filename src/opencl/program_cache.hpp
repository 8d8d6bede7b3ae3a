#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace kpconv::opencl {

/// One built program in the user's cache folder. The cache only saves time, so trouble with it is never an
/// error.
class CacheEntry {
 public:
  /// `key` is all that the binary depends on.
  explicit CacheEntry(std::string key);

  /// Empty unless the file is whole and was stored under this very key.
  std::string load() const;

  /// Calls `make_binary`, which can be slow, only if the folder can be written.
  void store(const std::function<std::string()>& make_binary) const;

 private:
  std::string key_;
  std::filesystem::path path_;  ///< Empty if the user has no cache folder.
};

}  // namespace kpconv::opencl
