#pragma once

#include <functional>

#include "gpu/operators/launcher.hpp"

namespace kpconv::gpu {

/// A search for the lowest keys below `limit`, nearest first, in the tree of kernels/tree.cl.
struct TreeSearch {
  const DeviceBatch& queries;
  const int32_t* query_order;  ///< Optional.
  const DeviceBatch& supports;
  const float* entries;
  const float* boxes;
  int height;
  uint64_t limit;
  View<int32_t> table;
};

/// Returns whether it has done the search on a kernel of the back end's own.
using OwnSearch = std::function<bool(const TreeSearch&)>;

/// The tree borrows the launcher while it searches.
std::shared_ptr<PointIndex> build_tree(Launcher& launcher, const Batch& supports, OwnSearch own);

/// With a tree for this one search.
void find_nearest_in_tree(Launcher& launcher, const FindNearestArgs& args, OwnSearch own);

}  // namespace kpconv::gpu
