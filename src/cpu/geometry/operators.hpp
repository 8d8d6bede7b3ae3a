#pragma once

/// Each method is defined beside its algorithm.

#include "cpu/workspace.hpp"

namespace kpconv::cpu {

class CpuSampling final : public SamplingOps {
 public:
  explicit CpuSampling(const Workspace& work) : work_(work) {}

  Cells group_cells(const GroupCellsArgs& args) override;
  void cell_means(const CellMeansArgs& args) override;
  void cell_modes(const CellModesArgs& args) override;
  void cell_of_points(const CellOfPointsArgs& args) override;
  void farthest_points(const FarthestPointsArgs& args) override;

 private:
  const Workspace& work_;
};

class CpuSearch final : public SearchOps {
 public:
  explicit CpuSearch(const Workspace& work) : work_(work) {}

  void find_neighbors(const FindNeighborsArgs& args) override;
  void count_neighbors(const CountNeighborsArgs& args) override;
  void find_nearest(const FindNearestArgs& args) override;
  std::shared_ptr<PointIndex> index_points(const IndexPointsArgs& args) override;

 private:
  const Workspace& work_;
};

}  // namespace kpconv::cpu
