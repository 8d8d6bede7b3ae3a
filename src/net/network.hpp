#pragma once

/// A network as a model file holds it: a graph of plain operators and the weights as trained.

#include <map>
#include <string>
#include <vector>

#include <kpconv/model.hpp>
#include <kpconv/operators.hpp>

#include "core/numbers.hpp"

namespace kpconv {

/// The largest neighbour limit of a level.
constexpr int most_neighbors = 4096;

struct Tensor {
  std::vector<int64_t> shape;
  std::vector<float> values;  ///< Row-major.
};

/// The product of a shape, or -1 if a size is negative or the product is past any memory.
int64_t element_count(const std::vector<int64_t>& shape);

/// "[15, 1, 8]"
std::string shape_text(const std::vector<int64_t>& shape);

/// Each operator's inputs, and its tensors by role.
enum class Op {
  input,           ///< The features of level 0.
  convolution,     ///< x. "weights" `[K, Cin, Cout]`, "kernel_points" `[K, 3]`.
  linear,          ///< x. "weight" `[Cout, Cin]`.
  batch_norm,      ///< x. "weight", "bias", "running_mean", "running_var", each `[C]`.
  bias,            ///< x. "bias" `[C]`.
  leaky_relu,      ///< x.
  add,             ///< a, b.
  concat,          ///< a, b, side by side.
  max_pool,        ///< x. Goes one level coarser.
  upsample,        ///< x. Goes one level finer, copying from the nearest point.
  global_average,  ///< x. Gives a row for each cloud.
};

struct Node {
  std::string name;  ///< Unique in its network.
  Op op = Op::input;
  std::vector<int> inputs;                     ///< Earlier nodes.
  std::map<std::string, std::string> tensors;  ///< From a role to the name of a tensor.

  /// convolution, max_pool: of the neighbour table, whose cap is the input level's limit.
  double radius = 0;
  double extent = 0;                           ///< convolution
  bool strided = false;                        ///< convolution: its queries are one level coarser.
  Influence influence = Influence::linear;     ///< convolution
  Aggregation aggregation = Aggregation::sum;  ///< convolution
  bool count_normalized = false;               ///< convolution
  Padding padding = Padding::zero;             ///< max_pool
  double epsilon = 0;                          ///< batch_norm
  double negative_slope = 0;                   ///< leaky_relu
};

/// What a node produces.
struct NodeShape {
  static constexpr int per_cloud = -1;

  int level = 0;  ///< A row for each point of this level, or `per_cloud`.
  int64_t channels = 0;
};

namespace detail {

struct Network {
  ModelInfo info;
  /// Each level's cell size. Level l + 1 is level l subsampled at `cells[l + 1]`.
  std::vector<double> cells;
  std::vector<Node> nodes;  ///< The first is the input and the last gives the logits.
  std::map<std::string, Tensor> tensors;

  const Tensor& tensor(const Node& node, const std::string& role) const {
    return tensors.at(node.tensors.at(role));
  }
};

}  // namespace detail

using detail::Network;

/// Sets the parts of `info` that follow from the rest: the cell, the levels and the weight count.
void complete_info(Network& network);

/// Checks everything that running the network relies on, and returns each node's shape. Throws
/// `invalid_argument`, naming the node, tensor or setting.
std::vector<NodeShape> check_network(const Network& network);

}  // namespace kpconv
