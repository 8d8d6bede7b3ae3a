#pragma once

#include "core/backend_arguments.hpp"

namespace kpconv {

/// Supports that `Backend::index_points` has prepared. It borrows their points and, while it searches, its
/// back end. The rules of `Backend` hold. Queries are as many clouds as the supports, and a radius is at most
/// the one that the index was made for.
class PointIndex {
 public:
  virtual ~PointIndex() = default;

  /// As the back end's methods of these names.
  virtual void find_neighbors(const Batch& queries, float radius, RowOrder order, View<int32_t> table) = 0;
  virtual void count_neighbors(const Batch& queries, float radius, View<int32_t> counts) = 0;
  virtual void find_nearest(const Batch& queries, RowOrder order, View<int32_t> table) = 0;

  /// Writes all of query i's neighbours to the dense column `indices`, from `offsets[i]` on. The `M + 1`
  /// offsets are the running sum of the counts.
  virtual void list_neighbors(const Batch& queries, float radius, RowOrder order,
                              const Array<int64_t>& offsets, View<int32_t> indices) = 0;
};

}  // namespace kpconv
