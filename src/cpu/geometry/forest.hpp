#pragma once

#include <memory>
#include <vector>

#include "cpu/geometry/point_set.hpp"

namespace kpconv::cpu {

/// A cloud in nanoflann's kd-trees, whose speed depends on no density. Each holds one part of the cloud, so
/// that threads can build them side by side.
class Forest {
 public:
  Forest(const Workspace& work, const PointSet& supports);
  ~Forest();

  /// Writes each query's row, nearest first.
  void find_nearest(const PointSet& queries, View<int32_t> table) const;

 private:
  class Tree;

  const Workspace& work_;
  std::vector<std::unique_ptr<Tree>> trees_;
};

}  // namespace kpconv::cpu
