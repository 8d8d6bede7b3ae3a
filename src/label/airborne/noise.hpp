#pragma once

#include "label/airborne/columns.hpp"

namespace kpconv::airborne {

/// The rows of the points that are plainly noise: apart from all else, and under an unbroken surface or high
/// above everything. What is in doubt, such as the few echoes under a canopy, is left to the network.
std::vector<int32_t> find_noise(View<const float> points, const Columns& columns);

}  // namespace kpconv::airborne
