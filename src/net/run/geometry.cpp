#include "net/run/geometry.hpp"

#include <algorithm>

#include "core/views.hpp"

namespace kpconv {
namespace {

/// A point's own cell has a coarse point, within the cell's diagonal.
constexpr double upsampling_reach = 1.75;

}  // namespace

TableSpec table_of(const Network& network, int node) {
  using Kind = TableSpec::Kind;
  const Node& reader = network.nodes[node];
  const int queries = network.shapes[node].level;
  const int supports = network.shapes[reader.inputs[0]].level;
  if (reader.op == Op::cell_pool) return {Kind::cell, supports, queries};
  if (reader.op == Op::cell_upsample) return {Kind::cell, queries, supports};
  if (reader.op == Op::upsample) {
    return {Kind::radius, queries, supports, static_cast<float>(upsampling_reach * network.cells[supports])};
  }
  if (reader.nearest) return {Kind::nearest, queries, supports};
  return {Kind::radius, queries, supports, static_cast<float>(reader.radius)};
}

LinkSpec links_of(const Network& network, int node) {
  const Node& reader = network.nodes[node];
  return {table_of(network, node), reader.tensors.at("kernel_points"), reader.extent, reader.influence};
}

void Geometry::build(const Batch& batch, const std::vector<int>& limits, Capacities capacities) {
  release();
  limits_ = limits;
  pyramid_.build(backend_, cells_, batch, capacities);
}

void Geometry::borrow(const Pyramid& pyramid, const std::vector<int>& limits) {
  release();
  limits_ = limits;
  borrowed_ = &pyramid;
}

void Geometry::release() {
  borrowed_ = nullptr;
  pyramid_.release();
  for (Table& table : tables_) table.entries = {};
  for (KeptGrid& grid : grids_) grid = {};
}

Array<int32_t>& Geometry::entries_of(const TableSpec& spec) {
  const auto found = std::ranges::find(tables_, spec, &Table::spec);
  return (found != tables_.end() ? *found : tables_.emplace_back(Table{.spec = spec})).entries;
}

int64_t Geometry::width_of(const TableSpec& spec) const {
  if (spec.support_level > spec.query_level) return 1;
  const int limit = limits_[spec.support_level];
  if (limit < max_neighbor_limit || spec.kind != TableSpec::Kind::radius) return limit;
  const Batch queries = level(spec.query_level);
  auto lengths = backend_.allocate<int32_t>(queries.points.rows);
  backend_.search->count_neighbors({{queries, level(spec.support_level), spec.radius}, lengths});
  int longest = 1;
  for (const int32_t length : download(backend_, lengths.view())) longest = std::max(longest, length);
  return std::min(longest, limit);
}

View<const int32_t> Geometry::table(const TableSpec& spec) {
  Array<int32_t>& entries = entries_of(spec);
  if (entries.cols() != 0) return entries;
  const Batch queries = level(spec.query_level);
  const Batch supports = level(spec.support_level);
  entries = backend_.allocate<int32_t>(queries.points.rows, width_of(spec));
  switch (spec.kind) {
    case TableSpec::Kind::radius:
      backend_.search->find_neighbors(
          {{queries, supports, spec.radius}, RowOrder::any, entries, &grids_[spec.support_level]});
      break;
    case TableSpec::Kind::nearest:
      backend_.search->find_nearest({queries, supports, RowOrder::any, entries});
      break;
    case TableSpec::Kind::cell:
      backend_.sampling->cell_of_points({cells(spec.support_level), entries});
      break;
  }
  return entries;
}

void Geometry::release(const TableSpec& spec) { entries_of(spec) = {}; }

KernelGeometry Geometry::kernel(const Node& node, const TableSpec& spec, View<const float> kernel_points) {
  return {level(spec.query_level).points,
          level(spec.support_level).points,
          table(spec),
          kernel_points,
          static_cast<float>(node.extent),
          node.influence};
}

}  // namespace kpconv
