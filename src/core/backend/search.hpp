#pragma once

#include <memory>

#include "core/backend/arrays.hpp"

namespace kpconv {

struct Search {
  Batch queries;
  Batch supports;
  float radius = 0;  ///< A neighbour has `(dx² + dy²) + dz² < radius * radius`, each step rounded to float.
};

/// Whether a row must be nearest first. Either way it holds the nearest, then -1, in an order that repeats.
/// Ties go to the lower index.
enum class RowOrder { nearest_first, any };

/// What a back end may keep from one search for the next among the same supports.
struct KeptGrid {
  Array<std::byte> memory;
  float radius = 0;
  int64_t width = 0;
};

struct FindNeighborsArgs {
  Search search;
  RowOrder order;
  View<int32_t> table;  ///< Its width, of any size from 1, is the cap.
  KeptGrid* grid = nullptr;
};

/// The length of each row if there were no cap.
struct CountNeighborsArgs {
  Search search;
  View<int32_t> counts;  ///< `[M, 1]`
};

/// The nearest supports at any distance, as many as `table` is wide.
struct FindNearestArgs {
  Batch queries;
  Batch supports;
  RowOrder order;
  View<int32_t> table;
};

struct IndexPointsArgs {
  Batch supports;
  float radius;  ///< The widest that will be searched. 0 prepares for nearest neighbours.
};

/// Supports that are prepared for any number of searches. It borrows their points and, while it searches, its
/// back end. Queries are as many clouds as the supports.
class PointIndex {
 public:
  virtual ~PointIndex() = default;

  /// As the operators of these names.
  virtual void find_neighbors(const Batch& queries, float radius, RowOrder order, View<int32_t> table) = 0;
  virtual void count_neighbors(const Batch& queries, float radius, View<int32_t> counts) = 0;
  virtual void find_nearest(const Batch& queries, RowOrder order, View<int32_t> table) = 0;

  /// Writes all of query i's neighbours to the dense column `indices`, from `offsets[i]` on. The `M + 1`
  /// offsets are the running sum of the counts.
  virtual void list_neighbors(const Batch& queries, float radius, RowOrder order,
                              const Array<int64_t>& offsets, View<int32_t> indices) = 0;
};

class SearchOps {
 public:
  virtual ~SearchOps() = default;
  virtual void find_neighbors(const FindNeighborsArgs& args) = 0;
  virtual void count_neighbors(const CountNeighborsArgs& args) = 0;
  virtual void find_nearest(const FindNearestArgs& args) = 0;
  virtual std::shared_ptr<PointIndex> index_points(const IndexPointsArgs& args) = 0;
};

}  // namespace kpconv
