#pragma once

/// A network as a model file holds it: a graph of plain operators and the weights as trained.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <kpconv/model.hpp>
#include <kpconv/operators.hpp>

#include "core/access.hpp"
#include "net/graph/tensor.hpp"

namespace kpconv {

/// The largest neighbour limit of a level. It stands for no cap: a table is then as wide as its longest row.
constexpr int max_neighbor_limit = 4096;
constexpr int max_levels = 16;

// Far past any real network, and small enough that sizes derived from them cannot overflow.
constexpr int max_nodes = 10'000;
constexpr int64_t most_channels = 65'536;

/// In place of the index of a node or a value.
constexpr int unset = -1;

/// Each operator's inputs, and its tensors by role.
enum class Op {
  input,        ///< The features of level 0.
  convolution,  ///< x. "weights" `[K, Cin, Cout]`, "kernel_points" `[K, 3]`.
  /// x, offsets with 3K channels or, when modulated, 4K. Tensors as for `convolution`.
  deformable_convolution,
  /// x, and for KPConvX attention logits with K * P channels. "weights" `[K, C]`, "kernel_points" `[K, 3]`.
  depthwise_convolution,
  linear,          ///< x. "weight" `[Cout, Cin]`.
  batch_norm,      ///< x. "weight", "bias", "running_mean", "running_var", each `[C]`.
  group_norm,      ///< x. "weight", "bias", each `[C]`. Measures all the rows of the batch.
  bias,            ///< x. "bias" `[C]`.
  leaky_relu,      ///< x.
  add,             ///< a, b.
  concat,          ///< a, b, side by side.
  max_pool,        ///< x. Goes one level coarser.
  cell_pool,       ///< x. Goes one level coarser, with the true maximum of each cell's members.
  upsample,        ///< x. Goes one level finer, copying from the nearest point.
  cell_upsample,   ///< x. Goes one level finer, copying from the point's own cell.
  global_average,  ///< x. Gives a row for each cloud.
};

inline bool is_convolution(Op op) {
  return op == Op::convolution || op == Op::deformable_convolution || op == Op::depthwise_convolution;
}

/// Whether its table is as wide as the neighbour limit of its input's level.
inline bool reads_neighbors(Op op) { return is_convolution(op) || op == Op::max_pool; }

inline bool upsamples(Op op) { return op == Op::upsample || op == Op::cell_upsample; }

struct Node {
  std::string name;  ///< Unique in its network.
  Op op = Op::input;
  std::vector<int> inputs;                     ///< Earlier nodes.
  std::map<std::string, std::string> tensors;  ///< From a role to the name of a tensor. Nodes may share one.

  double radius = 0;     ///< Convolutions, max_pool: of the neighbour table.
  bool nearest = false;  ///< Convolutions, max_pool: the table holds the nearest points at any distance.
  double extent = 0;     ///< Convolutions
  bool strided = false;  ///< Convolutions: the queries are one level coarser.
  Influence influence = Influence::linear;     ///< Convolutions
  Aggregation aggregation = Aggregation::sum;  ///< convolution, deformable_convolution
  bool count_normalized = false;               ///< convolution
  double repulse_extent = 1.2;                 ///< deformable_convolution, in training. In extents.
  double fitting_power = 1;  ///< deformable_convolution, in training: the regulariser's weight in the loss.
  Padding padding = Padding::zero;  ///< max_pool
  int groups = 0;                   ///< group_norm
  double epsilon = 0;               ///< batch_norm, group_norm
  double momentum = 0.02;           ///< batch_norm, in training: how far the running values move.
  double negative_slope = 0;        ///< leaky_relu
};

/// What a node produces.
struct NodeShape {
  int level = 0;  ///< A row for each point of this level, or `per_cloud`.
  int64_t channels = 0;
};

namespace detail {

struct Network {
  ModelInfo info;
  /// Each level's cell size. Level l + 1 is level l subsampled at `cells[l + 1]`.
  std::vector<double> cells;
  std::vector<Node> nodes;  ///< The first is the input. The last gives the logits, if the task has any.
  Tensors tensors;
  std::vector<NodeShape> shapes;  ///< Of each node. `complete_network` sets them.

  /// The index of the node with this name, or -1.
  int find_node(std::string_view name) const;

  int last_node() const { return static_cast<int>(nodes.size()) - 1; }

  /// How often each node is read, counting each of `results` once.
  std::vector<int> reader_counts(const std::vector<int>& results) const;

  const Tensor& tensor(const Node& node, const std::string& role) const {
    return tensors.at(node.tensors.at(role));
  }
};

}  // namespace detail

using detail::Network;

inline const std::shared_ptr<const Network>& network_of(const Model& model) {
  return detail::Access::state(model);
}

/// The network must be complete.
inline Model make_model(std::shared_ptr<const Network> network) {
  return detail::Access::make<Model>(std::move(network));
}

}  // namespace kpconv
