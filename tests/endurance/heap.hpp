#pragma once

/// This program's `operator new`, which keeps count and fails on request.

#include <cstddef>
#include <cstdint>

namespace kpconv::test {

/// Taken on any thread, and not yet given back.
std::int64_t bytes_in_use();
std::int64_t blocks_in_use();

/// While one lives, allocations of at least `smallest` bytes are counted from 1, on all threads, and those
/// from `first` to `last` fail.
class Shortage {
 public:
  Shortage(std::size_t smallest, std::int64_t first, std::int64_t last);
  Shortage(const Shortage&) = delete;
  Shortage& operator=(const Shortage&) = delete;
  ~Shortage();

  /// By the latest shortage.
  static std::int64_t counted();
};

/// While one lives, this thread's allocations are the test's own, and a shortage passes over them.
class Exemption {
 public:
  Exemption();
  Exemption(const Exemption&) = delete;
  Exemption& operator=(const Exemption&) = delete;
  ~Exemption();
};

}  // namespace kpconv::test
