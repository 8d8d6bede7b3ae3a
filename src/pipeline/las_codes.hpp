#pragma once

/// What class codes and flags mean in LAS, and need not mean elsewhere.

#include <array>
#include <cstdint>
#include <vector>

#include <kpconv/cloud.hpp>

namespace kpconv {

constexpr std::array<std::int32_t, 2> noise_codes{7, 18};

/// Whether each point is marked as one to leave out of all processing.
inline std::vector<bool> withheld_points(const Cloud& cloud) {
  if (!cloud.has_field("withheld")) return std::vector<bool>(cloud.size());
  std::vector<bool> withheld;
  for (const double flag : cloud.field("withheld")) withheld.push_back(flag > 0);
  return withheld;
}

}  // namespace kpconv
