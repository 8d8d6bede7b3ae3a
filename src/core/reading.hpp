#pragma once

/// What holds for every failure to read a file, whatever the file holds.

#include <filesystem>
#include <string>
#include <string_view>

namespace kpconv {

/// A message that quotes a file, made safe for a terminal or a log: one line, without control characters, and
/// with its middle left out if it is very long.
std::string printable(std::string_view message);

/// Throws the current exception again: an `Error` with a printable message, and a lack of memory as an
/// `Error` that names the file.
[[noreturn]] void fail_reading(const std::filesystem::path& path);

template <class Read>
auto while_reading(const std::filesystem::path& path, const Read& read) {
  try {
    return read();
  } catch (...) {
    fail_reading(path);
  }
}

}  // namespace kpconv
