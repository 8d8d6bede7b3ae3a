#pragma once

#include <vector>

#include <kpconv/array.hpp>

namespace kpconv::airborne {

/// Mist and stray echoes hang in the air as wires do. These are the rows, among those of the class `wire`,
/// that are in line with no two others.
std::vector<int32_t> find_stray_wires(View<const float> points, View<const int32_t> classes, int32_t wire);

}  // namespace kpconv::airborne
