#pragma once

/// What class codes and flags mean in LAS, and need not mean elsewhere.

#include <array>
#include <cstdint>
#include <vector>

#include <kpconv/cloud.hpp>

namespace kpconv {

constexpr std::int32_t other_code = 1;
constexpr std::int32_t ground_code = 2;
constexpr std::int32_t low_vegetation_code = 3;
constexpr std::int32_t medium_vegetation_code = 4;
constexpr std::int32_t high_vegetation_code = 5;
constexpr std::int32_t building_code = 6;
constexpr std::int32_t low_noise_code = 7;
constexpr std::int32_t water_code = 9;
constexpr std::int32_t wire_code = 14;
constexpr std::int32_t bridge_code = 17;
constexpr std::int32_t high_noise_code = 18;

constexpr std::array<std::int32_t, 2> noise_codes{low_noise_code, high_noise_code};

/// Whether each point is marked as one to leave out of all processing.
inline std::vector<bool> withheld_points(const Cloud& cloud) {
  std::vector<bool> withheld(cloud.size());
  if (!cloud.has_field("withheld")) return withheld;
  const std::vector<double> flags = cloud.field("withheld");
  for (size_t row = 0; row < flags.size(); ++row) {
    if (flags[row] > 0) withheld[row] = true;
  }
  return withheld;
}

}  // namespace kpconv
