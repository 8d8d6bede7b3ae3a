#pragma once

#include <bit>
#include <span>

#include "core/numbers.hpp"

namespace kpconv {

/// SplitMix64. Unlike the standard distributions, it gives the same numbers on every platform.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }

  /// In `[0, 1)`.
  double uniform() { return static_cast<double>(static_cast<int64_t>(next() >> 11)) * 0x1p-53; }

  /// In `[0, count)`.
  int64_t below(int64_t count) { return static_cast<int64_t>(next() % static_cast<uint64_t>(count)); }

 private:
  uint64_t state_;
};

/// Of a place on a grid. Adding 0 makes the two zeros one.
inline uint64_t hash_of(std::span<const double> indices) {
  uint64_t hash = 0;
  for (const double index : indices) hash = Random(hash ^ std::bit_cast<uint64_t>(index + 0.0)).next();
  return hash;
}

}  // namespace kpconv
