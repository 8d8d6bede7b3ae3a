#pragma once

/// What a scanner records beside a point's position. A file may lack any of it.

#include <cstdint>
#include <span>
#include <vector>

#include <kpconv/cloud.hpp>

#include "core/numbers.hpp"
#include "core/threads.hpp"

namespace kpconv::airborne {

/// As large as a double, so that a record holds it as one. All zeros stand for a file with none of the
/// fields.
struct Signal {
  float intensity = 0;
  std::uint16_t strip = 0;
  /// 1 if the pulse gave a later echo, -1 for the last of several, and 0 for a single one. So a file without
  /// return numbers only lacks evidence, and is not taken to show solid things.
  std::int16_t echo = 0;
};

/// One for each of the cloud's points.
std::vector<Signal> signals_of(const Threads& threads, const Cloud& cloud);

/// Scanners' scales of intensity have nothing in common but their order.
class IntensityRanks {
 public:
  void add(float intensity) { ++counts_[bin_of(intensity)]; }
  void finish();

  /// From -1 for the darkest to 1 for the brightest. It is 0 if all are alike.
  float operator()(float intensity) const { return ranks_[bin_of(intensity)]; }

 private:
  static size_t bin_of(float intensity);

  std::vector<int32_t> counts_ = std::vector<int32_t>(size_t{1} << 16);
  std::vector<float> ranks_;
};

}  // namespace kpconv::airborne
