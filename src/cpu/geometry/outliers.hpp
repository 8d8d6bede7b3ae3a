#pragma once

#include "cpu/workspace.hpp"

namespace kpconv::cpu {

/// A copy of a cloud with its few far coordinates moved next to the rest, so that its cells need short keys.
/// Points that shared a cell still do, and the cells keep their order. Empty if the far ones are not few.
Array<float> with_outliers_drawn_in(const Workspace& work, View<const float> points, float inverse_cell);

}  // namespace kpconv::cpu
