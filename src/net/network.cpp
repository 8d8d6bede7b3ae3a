#include "net/network.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <string_view>

#include "core/fail.hpp"

namespace kpconv {
namespace {

// Far past any real network, and small enough that sizes derived from them cannot overflow.
constexpr int most_nodes = 10'000;
constexpr int64_t most_channels = 65'536;

/// Lengths are squared and inverted in float.
void check_length(double length, std::string_view what) {
  require(length >= 1e-9 && length <= 1e9, "{} is {}; it must be a positive length, from 1e-9 to 1e9", what,
          length);
}

/// Names end up in messages and tables.
void check_printable(std::string_view name, std::string_view what) {
  require(std::none_of(name.begin(), name.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; }),
          "the name of {} has a control character", what);
}

void check_pyramid(const Network& network) {
  const ModelInfo& info = network.info;
  const std::vector<double>& cells = network.cells;
  require(!cells.empty() && cells.size() <= most_levels, "the network has {} levels; 1 to {} are possible",
          cells.size(), most_levels);
  for (size_t level = 0; level < cells.size(); ++level) {
    check_length(cells[level], fmt::format("the cell of level {}", level));
    require(level == 0 || cells[level] > cells[level - 1],
            "the cell of level {} is no larger than the one before", level);
  }
  if (info.task != Task::features || info.input_radius != 0)
    check_length(info.input_radius, "the input radius");
  require(info.neighbor_limits.empty() || info.neighbor_limits.size() == cells.size(),
          "the network has {} levels, but there are {} neighbour limits", cells.size(),
          info.neighbor_limits.size());
  for (const int limit : info.neighbor_limits) {
    require(limit >= 1 && limit <= most_neighbors, "a neighbour limit is {}; it must be from 1 to {}", limit,
            most_neighbors);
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

/// A node's shape, and what decided its width. When two widths disagree either may be the wrong one, so an
/// error names both.
struct Output : NodeShape {
  std::string width_source;

  std::string describe() const { return fmt::format("{} channels from {}", channels, width_source); }
};

class NodeCheck {
 public:
  NodeCheck(const Network& network, const Node& node, const std::vector<Output>& earlier)
      : network_(network), node_(node), earlier_(earlier) {}

  Output output() const {
    require((node_.op == Op::input) == earlier_.empty(),
            "node '{}': the first node, and no other, must be the input", node_.name);
    switch (node_.op) {
      case Op::input:
        expect(0, {});
        return {{0, std::ssize(network_.info.features)}, "the input features"};
      case Op::convolution:
        expect(1, {"weights", "kernel_points"});
        return convolution();
      case Op::deformable_convolution:
        return deformable_convolution();
      case Op::depthwise_convolution:
        return depthwise_convolution();
      case Op::linear:
        expect(1, {"weight"});
        return product("weight", {any, input().channels}, 0, input().level);
      case Op::batch_norm:
        return batch_norm();
      case Op::group_norm:
        return group_norm();
      case Op::bias:
        expect(1, {"bias"});
        shaped("bias", {input().channels}, input().describe());
        return input();
      case Op::leaky_relu:
        expect(1, {});
        check_range(node_.negative_slope, "a negative slope", 0, 1);
        return input();
      case Op::add:
        expect_pair();
        require(input(0).channels == input(1).channels, "node '{}' adds {} to {}", node_.name,
                input(0).describe(), input(1).describe());
        return input();
      case Op::concat:
        expect_pair();
        return {{input().level, input(0).channels + input(1).channels},
                fmt::format("{:.200} and {:.200}", input(0).width_source, input(1).width_source)};
      case Op::max_pool:
        expect(1, {});
        check_table();
        return at_level(level_after(1));
      case Op::cell_pool:
        expect(1, {});
        return at_level(level_after(1));
      case Op::upsample:
      case Op::cell_upsample:
        expect(1, {});
        return at_level(level_after(-1));
      case Op::global_average:
        expect(1, {});
        level_after(0);
        return at_level(per_cloud);
    }
    fail(ErrorCode::invalid_argument, "node '{}' has an unknown operator", node_.name);
  }

 private:
  static constexpr int64_t any = -1;

  const Output& input(int index = 0) const { return earlier_[node_.inputs[index]]; }
  Output at_level(int level) const { return {{level, input().channels}, input().width_source}; }

  void expect(size_t inputs, std::initializer_list<const char*> roles) const {
    require(node_.inputs.size() == inputs, "node '{}' has {} inputs, and its operator takes {}", node_.name,
            node_.inputs.size(), inputs);
    for (const int index : node_.inputs) {
      require(index >= 0 && index < std::ssize(earlier_), "node '{}' reads a node that is not before it",
              node_.name);
    }
    for (const char* role : roles) {
      require(node_.tensors.contains(role), "node '{}' has no tensor for '{}'", node_.name, role);
    }
    for (const auto& [role, name] : node_.tensors) {
      require(std::find(roles.begin(), roles.end(), role) != roles.end(),
              "node '{}' has a tensor for '{}', which its operator does not take", node_.name, role);
      require(network_.tensors.contains(name), "tensor '{}' is missing", name);
    }
  }

  void expect_pair() const {
    expect(2, {});
    require(input(0).level == input(1).level, "node '{}' joins inputs of different levels", node_.name);
  }

  int level_after(int step) const {
    require(input().level != per_cloud, "node '{}' needs points, but follows a global average", node_.name);
    const int level = input().level + step;
    require(level >= 0 && level < std::ssize(network_.cells),
            "node '{}' goes to level {}, and the network has levels 0 to {}", node_.name, level,
            network_.cells.size() - 1);
    return level;
  }

  const Tensor& shaped(const char* role, const std::vector<int64_t>& wanted, std::string_view other) const {
    const Tensor& tensor = network_.tensor(node_, role);
    require(std::equal(wanted.begin(), wanted.end(), tensor.shape.begin(), tensor.shape.end(),
                       [](int64_t size, int64_t actual) { return size == any || size == actual; }),
            "tensor '{}' has shape {}, which does not fit {}", node_.tensors.at(role),
            shape_text(tensor.shape), other);
    return tensor;
  }

  Output product(const char* role, const std::vector<int64_t>& wanted, int output_axis, int level) const {
    const Tensor& weights = shaped(role, wanted, input().describe());
    return {{level, weights.shape[output_axis]}, fmt::format("tensor '{}'", node_.tensors.at(role))};
  }

  void check_range(double value, std::string_view what, double least, double most) const {
    require(value >= least && value <= most, "node '{}' has {} of {}; it must be from {} to {}", node_.name,
            what, value, least, most);
  }

  void check_table() const {
    if (!node_.nearest) return check_length(node_.radius, fmt::format("the radius of node '{}'", node_.name));
    require(!network_.info.neighbor_limits.empty(),
            "node '{}' reads the nearest points, so the network needs neighbour limits", node_.name);
  }

  int64_t kernel_size() const { return network_.tensor(node_, "weights").shape[0]; }

  /// What the three convolutions share. The last axis of the weights gives the channels.
  Output over_kernel(const std::vector<int64_t>& weights) const {
    check_table();
    check_length(node_.extent, fmt::format("the extent of node '{}'", node_.name));
    require(!node_.count_normalized || node_.op == Op::convolution,
            "node '{}' is count-normalised, which only a rigid convolution can be", node_.name);
    Output result =
        product("weights", weights, static_cast<int>(weights.size()) - 1, level_after(node_.strided ? 1 : 0));
    shaped("kernel_points", {kernel_size(), 3},
           fmt::format("the {} kernel points of {}", kernel_size(), result.width_source));
    require(node_.inputs.size() == 1 || input(1).level == result.level,
            "the second input of node '{}' must have a row for each of its queries", node_.name);
    return result;
  }

  Output convolution() const { return over_kernel({any, input().channels, any}); }

  Output deformable_convolution() const {
    expect(2, {"weights", "kernel_points"});
    Output result = convolution();
    require(input(1).channels == 3 * kernel_size() || input(1).channels == 4 * kernel_size(),
            "the {} kernel points of {} need 3 or 4 offsets each, and there are {}", kernel_size(),
            result.width_source, input(1).describe());
    check_range(node_.repulse_extent, "a repulse extent", 0, 1e9);
    check_range(node_.fitting_power, "a fitting power", 0, 1e9);
    return result;
  }

  Output depthwise_convolution() const {
    expect(node_.inputs.size() == 2 ? 2 : 1, {"weights", "kernel_points"});
    Output result = over_kernel({any, input().channels});
    if (node_.inputs.size() == 2) {
      require(input(1).channels % kernel_size() == 0 &&
                  result.channels % (input(1).channels / kernel_size()) == 0,
              "the attention of node '{}' has {}; it needs the {} kernel points times a divisor of {}",
              node_.name, input(1).describe(), kernel_size(), result.describe());
    }
    return result;
  }

  void check_norm(std::initializer_list<const char*> roles) const {
    expect(1, roles);
    for (const char* role : roles) shaped(role, {input().channels}, input().describe());
    check_range(node_.epsilon, "an epsilon", 1e-30, 1);
  }

  Output group_norm() const {
    check_norm({"weight", "bias"});
    require(node_.groups >= 1 && input().channels % node_.groups == 0,
            "node '{}' has {} groups, which do not divide its {}", node_.name, node_.groups,
            input().describe());
    return input();
  }

  Output batch_norm() const {
    check_norm({"weight", "bias", "running_mean", "running_var"});
    check_range(node_.momentum, "a momentum", 0, 1);
    const std::vector<float>& variances = network_.tensor(node_, "running_var").values;
    require(*std::min_element(variances.begin(), variances.end()) >= 0, "tensor '{}' has a negative variance",
            node_.tensors.at("running_var"));
    return input();
  }

  const Network& network_;
  const Node& node_;
  const std::vector<Output>& earlier_;
};

void check_nothing_unused(const Network& network, const std::vector<Output>& outputs) {
  std::vector<bool> read(network.nodes.size());
  read.back() = network.info.task != Task::features;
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

void check_logits(const ModelInfo& info, const Output& logits) {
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

int64_t element_count(const std::vector<int64_t>& shape) {
  constexpr int64_t most = int64_t{1} << 46;
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0 || (size > 0 && count > most / size)) return -1;
    count *= size;
  }
  return count;
}

Tensor transposed(const Tensor& matrix) {
  const int64_t rows = matrix.shape[0];
  const int64_t cols = matrix.shape[1];
  Tensor result{{cols, rows}, std::vector<float>(matrix.values.size())};
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t col = 0; col < cols; ++col)
      result.values[col * rows + row] = matrix.values[row * cols + col];
  }
  return result;
}

std::string shape_text(const std::vector<int64_t>& shape) {
  std::string text;
  for (const int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

int Network::find_node(std::string_view name) const {
  const auto found = std::ranges::find(nodes, name, &Node::name);
  return found == nodes.end() ? -1 : static_cast<int>(found - nodes.begin());
}

void complete_network(Network& network) {
  check_pyramid(network);
  check_features_and_classes(network.info);
  require(network.nodes.size() >= 2 && network.nodes.size() <= most_nodes,
          "the network has {} nodes; 2 to {} are possible", network.nodes.size(), most_nodes);
  for (const auto& [name, tensor] : network.tensors) check_values(name, tensor);

  std::set<std::string_view> names;
  std::vector<Output> outputs;
  for (const Node& node : network.nodes) {
    require(!node.name.empty(), "node {} has no name", outputs.size());
    check_printable(node.name, "a node");
    require(names.insert(node.name).second, "two nodes are named '{}'", node.name);
    outputs.push_back(NodeCheck(network, node, outputs).output());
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
}

}  // namespace kpconv
