#pragma once

#include "gpu/operators/launcher.hpp"

namespace kpconv::gpu {

class GpuPooling : public PoolingOps, protected Launcher {
 public:
  using Launcher::Launcher;

  void max_pool(const MaxPoolArgs& args) override;
  void max_pool_backward(const MaxPoolBackwardArgs& args) override;
  void pool_cells(const PoolCellsArgs& args) override;
  void pool_cells_backward(const PoolCellsBackwardArgs& args) override;
  void global_average(const GlobalAverageArgs& args) override;
  void global_average_backward(const GlobalAverageBackwardArgs& args) override;

 private:
  /// For each pooled row and channel, the row of the features that has its maximum.
  template <class Table>
  Array<int32_t> find_winners(const Table& table, int64_t rows, Padding padding, Features features);
};

}  // namespace kpconv::gpu
