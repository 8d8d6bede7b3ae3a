#include "net/graph/validation.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <string_view>

#include "net/graph/node_shapes.hpp"

namespace kpconv {
namespace {

/// Names end up in messages and tables.
void check_printable(std::string_view name, std::string_view what) {
  require(std::none_of(name.begin(), name.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; }),
          "the name of {} has a control character", what);
}

void check_pyramid(const Network& network) {
  const ModelInfo& info = network.info;
  const std::vector<double>& cells = network.cells;
  require(!cells.empty() && cells.size() <= max_levels, "the network has {} levels; 1 to {} are possible",
          cells.size(), max_levels);
  for (size_t level = 0; level < cells.size(); ++level) {
    check_length(cells[level], fmt::format("the cell of level {}", level));
    require(level == 0 || cells[level] > cells[level - 1],
            "the cell of level {} is no larger than the one before", level);
  }
  if (info.task != Task::features || info.input_radius != 0)
    check_length(info.input_radius, "the input radius");
  if (info.test_radius != 0) check_length(info.test_radius, "the test radius");
  require(info.neighbor_limits.empty() || info.neighbor_limits.size() == cells.size(),
          "the network has {} levels, but there are {} neighbour limits", cells.size(),
          info.neighbor_limits.size());
  for (const int limit : info.neighbor_limits) {
    require(limit >= 1 && limit <= max_neighbor_limit, "a neighbour limit is {}; it must be from 1 to {}",
            limit, max_neighbor_limit);
  }
}

void check_features_and_classes(const ModelInfo& info) {
  require(!info.features.empty(), "the network has no input feature");
  for (const InputFeature& feature : info.features) {
    require(!feature.name.empty(), "an input feature has no name");
    check_printable(feature.name, "an input feature");
    require(std::isfinite(feature.scale) && std::isfinite(feature.offset),
            "the scale or offset of input feature '{}' is not finite", feature.name);
  }
  std::set<int32_t> codes;
  for (const ClassInfo& entry : info.classes) {
    require(entry.code >= 0, "class code {} is negative", entry.code);
    require(codes.insert(entry.code).second, "class code {} appears twice", entry.code);
    check_printable(entry.name, "a class");
  }
}

void check_values(const std::string& name, const Tensor& tensor) {
  require(!tensor.values.empty() && element_count(tensor.shape) == std::ssize(tensor.values),
          "tensor '{}' has shape {} and {} values", name, shape_text(tensor.shape), tensor.values.size());
  require(std::all_of(tensor.values.begin(), tensor.values.end(), [](float v) { return std::isfinite(v); }),
          "tensor '{}' has a value that is not finite", name);
}

void check_nothing_unused(const Network& network, const std::vector<NodeOutput>& outputs) {
  std::vector<bool> read(network.nodes.size());
  read.back() = network.info.task != Task::features;
  require(network.info.outputs.size() <= max_nodes, "the network has {} outputs; at most {} are possible",
          network.info.outputs.size(), max_nodes);
  for (const std::string& name : network.info.outputs) {
    const int index = network.find_node(name);
    require(index >= 0, "the output '{}' is not a node of the network", name);
    read[index] = true;
  }
  std::set<std::string_view> tensors;
  for (const Node& node : network.nodes) {
    for (const int index : node.inputs) read[index] = true;
    for (const auto& [role, name] : node.tensors) tensors.insert(name);
  }
  int coarsest = 0;
  for (size_t index = 0; index < read.size(); ++index) {
    require(read[index], "nothing reads node '{}'", network.nodes[index].name);
    coarsest = std::max(coarsest, outputs[index].level);
  }
  require(coarsest + 1 == std::ssize(network.cells), "no node reaches level {}", coarsest + 1);
  for (const auto& [name, tensor] : network.tensors) {
    require(tensors.contains(name), "tensor '{}' belongs to no layer of the network", name);
  }
}

/// A context prepares a bias and a copy of the weights for each node, so nodes that share a tensor, or that
/// are wide without having one, would let a small file ask for any amount of memory.
void check_prepared_size(const Network& network) {
  const int64_t maximum = 16 * network.info.weight_count + (int64_t{16} << 20);
  int64_t values = 0;
  for (const NodeShape& shape : network.shapes) values += shape.channels;
  for (const Node& node : network.nodes) {
    for (const auto& [role, name] : node.tensors) values += std::ssize(network.tensors.at(name).values);
  }
  require(values <= maximum,
          "the nodes have {} weights and channels in all; with {} stored weights, at most {} are possible",
          values, network.info.weight_count, maximum);
}

void check_logits(const ModelInfo& info, const NodeOutput& logits) {
  if (info.task == Task::features) {
    require(info.classes.empty(), "a network that only gives features has no classes");
    return;
  }
  if (info.task == Task::segmentation) {
    require(logits.level == 0, "a segmentation network must end with a row for each input point");
  } else {
    require(logits.level == per_cloud, "a classification network must end after a global average");
  }
  require(logits.channels == std::ssize(info.classes), "there are {} classes, but the logits have {}",
          info.classes.size(), logits.describe());
}

}  // namespace

void complete_network(Network& network) {
  check_pyramid(network);
  check_features_and_classes(network.info);
  require(network.nodes.size() >= 2 && network.nodes.size() <= max_nodes,
          "the network has {} nodes; 2 to {} are possible", network.nodes.size(), max_nodes);
  for (const auto& [name, tensor] : network.tensors) check_values(name, tensor);

  std::set<std::string_view> names;
  std::vector<NodeOutput> outputs;
  for (const Node& node : network.nodes) {
    require(!node.name.empty(), "node {} has no name", outputs.size());
    check_printable(node.name, "a node");
    require(names.insert(node.name).second, "two nodes are named '{}'", node.name);
    outputs.push_back(output_of(network, node, outputs));
    require(outputs.back().channels <= most_channels, "node '{}' has {} channels; at most {} are possible",
            node.name, outputs.back().channels, most_channels);
  }
  check_nothing_unused(network, outputs);
  check_logits(network.info, outputs.back());

  network.shapes.assign(outputs.begin(), outputs.end());
  ModelInfo& info = network.info;
  info.cell = network.cells[0];
  info.levels = static_cast<int>(network.cells.size());
  info.weight_count = 0;
  for (const auto& [name, tensor] : network.tensors) info.weight_count += std::ssize(tensor.values);
  check_prepared_size(network);
}

}  // namespace kpconv
