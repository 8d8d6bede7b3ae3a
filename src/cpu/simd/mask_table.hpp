#pragma once

#include <array>

#include "core/numbers.hpp"

namespace kpconv::cpu {

/// For each mask, the lanes that it selects. Static, because GCC exports an inline variable template.
template <int Lanes>
alignas(64) static constexpr auto lanes_of_masks = [] {
  std::array<std::array<int32_t, Lanes>, 1 << Lanes> table{};
  for (int mask = 0; mask < 1 << Lanes; ++mask) {
    for (int lane = 0, place = 0; lane < Lanes; ++lane) {
      if ((mask >> lane & 1) != 0) table[mask][place++] = lane;
    }
  }
  return table;
}();

}  // namespace kpconv::cpu
