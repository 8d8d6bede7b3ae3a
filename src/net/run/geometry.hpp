#pragma once

/// What a network's layers need to know of a batch's positions.

#include <string>
#include <vector>

#include "net/run/pyramid.hpp"

namespace kpconv {

/// A table from the points of one level to those of another. It is as wide as the limit of the supports'
/// level, or 1 where those are the coarser.
struct TableSpec {
  enum class Kind {
    radius,
    nearest,
    cell,  ///< Each point's own cell. Its reverse is `Geometry::cells(support_level)`.
  };

  Kind kind = Kind::radius;
  int query_level = 0;
  int support_level = 0;
  float radius = 0;

  bool operator==(const TableSpec&) const = default;
};

/// The table of a node that reads neighbours or upsamples. For `cell_pool` it is the table that leads back,
/// from each of its inputs to its cell.
TableSpec table_of(const Network& network, int node);

/// Depthwise convolutions with equal specs can share their `ClosestLinks`.
struct LinkSpec {
  TableSpec table;
  std::string kernel_points;  ///< The name of the tensor.
  double extent = 0;
  Influence influence = Influence::linear;

  bool operator==(const LinkSpec&) const = default;
};

LinkSpec links_of(const Network& network, int node);

/// A batch's pyramid, and its tables, each built when first asked for. From the second batch on, it allocates
/// only from the back end's pool.
class Geometry {
 public:
  Geometry(Backend& backend, std::vector<double> cells) : backend_(backend), cells_(std::move(cells)) {}

  /// Builds all levels at once: their sizes are the only thing that a GPU has to send back. The batch must
  /// stay alive until `release`.
  void build(const Batch& batch, const std::vector<int>& limits, Capacities capacities = {});
  /// The same with levels that are built already, and must stay alive too.
  void borrow(const Pyramid& pyramid, const std::vector<int>& limits);
  void release();

  Batch level(int index) const { return pyramid().level(index); }
  const Cells& cells(int index) const { return pyramid().cells(index); }
  int64_t rows(const NodeShape& shape) const {
    return shape.level == per_cloud ? level(0).clouds() : level(shape.level).points.rows;
  }

  /// Rows are in no particular order. The view holds until the table or the batch is released.
  View<const int32_t> table(const TableSpec& spec);
  void release(const TableSpec& spec);

  /// What decides the influences of a convolution node whose table is `spec`.
  KernelGeometry kernel(const Node& node, const TableSpec& spec, View<const float> kernel_points);

 private:
  struct Table {
    TableSpec spec;
    Array<int32_t> entries;
  };

  const Pyramid& pyramid() const { return borrowed_ != nullptr ? *borrowed_ : pyramid_; }
  Array<int32_t>& entries_of(const TableSpec& spec);
  int64_t width_of(const TableSpec& spec) const;

  Backend& backend_;
  std::vector<double> cells_;
  std::vector<int> limits_;
  Pyramid pyramid_;
  const Pyramid* borrowed_ = nullptr;
  std::vector<Table> tables_;
  std::vector<KeptGrid> grids_{cells_.size()};  ///< By level.
};

}  // namespace kpconv
