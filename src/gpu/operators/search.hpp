#pragma once

#include "gpu/operators/tree.hpp"

namespace kpconv::gpu {

class GpuSearch : public SearchOps, protected Launcher {
 public:
  using Launcher::Launcher;

  void find_neighbors(const FindNeighborsArgs& args) override;
  void count_neighbors(const CountNeighborsArgs& args) override;
  void find_nearest(const FindNearestArgs& args) override;
  std::shared_ptr<PointIndex> index_points(const IndexPointsArgs& args) override;

 protected:
  OwnSearch own_tree_search_;

 private:
  struct Grid;

  /// The grid leaves out the duplicates that a row of `cap` neighbours can never hold.
  Grid build_grid(const Search& search, int64_t cap, bool with_positions);
};

}  // namespace kpconv::gpu
