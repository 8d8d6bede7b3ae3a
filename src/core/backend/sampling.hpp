#pragma once

#include "core/backend/arrays.hpp"

namespace kpconv {

/// A point's cell is `floor(p * inverse_cell)`, at any magnitude; -0 and 0 are one cell. Cells are ordered by
/// cloud, then by x, y and z.
struct GroupCellsArgs {
  Batch batch;
  float inverse_cell;
  /// On the host, and as long as `batch.starts`. Receives the first cell of each cloud, and then the count.
  std::span<int64_t> cell_starts;
};

/// `first + (Σ (member - first)) / n` over the other members in order, each step correctly rounded to float.
/// Summing differences keeps a crowded cell's mean inside it.
struct CellMeansArgs {
  const Cells& cells;
  View<const float> values;
  View<float> out;
};

/// Each cell's commonest label, the lowest on a tie.
struct CellModesArgs {
  const Cells& cells;
  View<const int32_t> labels;
  View<int32_t> out;
};

/// Each input point's cell, or -1.
struct CellOfPointsArgs {
  const Cells& cells;
  View<int32_t> out;
};

/// Fills rows `out_starts[b]` to `out_starts[b + 1]` of `out` with cloud b's farthest-point sample, which
/// begins at row `firsts[b]` of the batch. Both lists are on the host.
struct FarthestPointsArgs {
  Batch batch;
  std::span<const int64_t> firsts;
  CloudStarts out_starts;
  View<int32_t> out;
};

class SamplingOps {
 public:
  virtual ~SamplingOps() = default;
  virtual Cells group_cells(const GroupCellsArgs& args) = 0;
  virtual void cell_means(const CellMeansArgs& args) = 0;
  virtual void cell_modes(const CellModesArgs& args) = 0;
  virtual void cell_of_points(const CellOfPointsArgs& args) = 0;
  virtual void farthest_points(const FarthestPointsArgs& args) = 0;
};

}  // namespace kpconv
