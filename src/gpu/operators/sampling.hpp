#pragma once

#include "gpu/operators/launcher.hpp"

namespace kpconv::gpu {

class GpuSampling : public SamplingOps, protected Launcher {
 public:
  using Launcher::Launcher;

  Cells group_cells(const GroupCellsArgs& args) override;
  void cell_means(const CellMeansArgs& args) override;
  void cell_modes(const CellModesArgs& args) override;
  void cell_of_points(const CellOfPointsArgs& args) override;
  void farthest_points(const FarthestPointsArgs& args) override;

 private:
  std::vector<int32_t> plan_;  ///< Kept between calls, so that a warm one allocates nothing.
};

}  // namespace kpconv::gpu
