#pragma once

#include <array>
#include <functional>
#include <string_view>
#include <vector>

#include "core/numbers.hpp"

namespace kpconv {

constexpr std::string_view local_height_name = "local_height";

/// Each point's height above the lowest one in the 3 × 3 squares round it, whose side is a quarter of the
/// input radius. A point that is not finite gets 0.
std::vector<double> local_heights(int64_t count, double input_radius,
                                  const std::function<std::array<double, 3>(int64_t)>& point);

}  // namespace kpconv
