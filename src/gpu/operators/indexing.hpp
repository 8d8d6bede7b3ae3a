#pragma once

#include "gpu/operators/launcher.hpp"

namespace kpconv::gpu {

class GpuIndexing : public IndexingOps, protected Launcher {
 public:
  using Launcher::Launcher;

  int64_t find_bad_row(const TableArgs& args) override;
  Cells reverse_table(const TableArgs& args) override;
  void gather_rows(const GatherRowsArgs& args) override;
  void copy_columns(const CopyColumnsArgs& args) override;
  void convert(const ConvertArgs& args) override;
  void argmax(const ArgmaxArgs& args) override;
};

}  // namespace kpconv::gpu
