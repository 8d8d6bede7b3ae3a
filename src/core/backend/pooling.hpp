#pragma once

#include <kpconv/operators.hpp>

#include "core/backend/arrays.hpp"

namespace kpconv {

struct MaxPoolArgs {
  Features features;
  View<const int32_t> table;
  Padding padding;
  FeaturesOut out;
};

/// A maximum's gradient goes to its lowest support, and to padding only if that is above them all.
struct MaxPoolBackwardArgs {
  Features features;
  View<const int32_t> table;
  const Cells& readers;  ///< The reverse of the table.
  Padding padding;
  Features gradient;
  Target out;
};

enum class Reduction { sum, mean, max };

/// Each cell's sum, mean or maximum of its members' rows, or zeros for an empty one.
struct PoolCellsArgs {
  const Cells& cells;
  Reduction reduction;
  Features features;
  Target out;
};

/// A maximum's gradient goes to its lowest row.
struct PoolCellsBackwardArgs {
  const Cells& cells;
  View<const int32_t> cell_of_rows;  ///< The table of one column whose reverse `cells` is.
  Reduction reduction;
  Features features;  ///< Only a maximum reads them.
  Features gradient;
  Target out;
};

/// Each cloud's mean, or zeros for an empty one.
struct GlobalAverageArgs {
  Features features;
  CloudStarts starts;
  FeaturesOut out;
};

struct GlobalAverageBackwardArgs {
  Features gradient;
  CloudStarts starts;
  Target out;
};

class PoolingOps {
 public:
  virtual ~PoolingOps() = default;
  virtual void max_pool(const MaxPoolArgs& args) = 0;
  virtual void max_pool_backward(const MaxPoolBackwardArgs& args) = 0;
  virtual void pool_cells(const PoolCellsArgs& args) = 0;
  virtual void pool_cells_backward(const PoolCellsBackwardArgs& args) = 0;
  virtual void global_average(const GlobalAverageArgs& args) = 0;
  virtual void global_average_backward(const GlobalAverageBackwardArgs& args) = 0;
};

}  // namespace kpconv
