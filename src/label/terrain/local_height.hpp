#pragma once

#include <array>
#include <functional>
#include <string_view>
#include <vector>

#include "core/numbers.hpp"

namespace kpconv {

constexpr std::string_view local_height_name = "local_height";

/// How far away lie the points that a local height depends on, along x or y.
inline double local_height_reach(double input_radius) { return input_radius / 2; }

/// Each point's height above the lowest one in the 3 × 3 squares round it, whose side is a quarter of the
/// input radius. A point that is not finite gets 0.
std::vector<double> local_heights(int64_t count, double input_radius,
                                  const std::function<std::array<double, 3>(int64_t)>& point);

}  // namespace kpconv
