#pragma once

#include "gpu/operators/launcher.hpp"

namespace kpconv::gpu {

/// The tree borrows the launcher while it searches.
std::shared_ptr<PointIndex> build_tree(Launcher& launcher, const Batch& supports);

/// With a tree for this one search.
void find_nearest_in_tree(Launcher& launcher, const FindNearestArgs& args);

}  // namespace kpconv::gpu
