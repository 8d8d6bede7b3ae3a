#include "net/graph/node_shapes.hpp"

#include <algorithm>
#include <cmath>

namespace kpconv {
namespace {

class NodeCheck {
 public:
  NodeCheck(const Network& network, const Node& node, const std::vector<NodeOutput>& earlier)
      : network_(network), node_(node), earlier_(earlier) {}

  NodeOutput output() const {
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

  const NodeOutput& input(int index = 0) const { return earlier_[node_.inputs[index]]; }
  NodeOutput at_level(int level) const { return {{level, input().channels}, input().width_source}; }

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

  NodeOutput product(const char* role, const std::vector<int64_t>& wanted, int output_axis, int level) const {
    const Tensor& weights = shaped(role, wanted, input().describe());
    return {{level, weights.shape[output_axis]}, fmt::format("tensor '{}'", node_.tensors.at(role))};
  }

  void check_range(double value, std::string_view what, double minimum, double maximum) const {
    require(value >= minimum && value <= maximum, "node '{}' has {} of {}; it must be from {} to {}",
            node_.name, what, value, minimum, maximum);
  }

  void check_table() const {
    if (!node_.nearest) return check_length(node_.radius, fmt::format("the radius of node '{}'", node_.name));
    require(!network_.info.neighbor_limits.empty(),
            "node '{}' reads the nearest points, so the network needs neighbour limits", node_.name);
  }

  int64_t kernel_size() const { return network_.tensor(node_, "weights").shape[0]; }

  /// What the three convolutions share. The last axis of the weights gives the channels.
  NodeOutput over_kernel(const std::vector<int64_t>& weights) const {
    check_table();
    // KPConvX's published classifiers were trained with a negative one, so influence grows with distance.
    const bool may_be_negative = node_.nearest && node_.influence == Influence::linear;
    check_length(may_be_negative ? std::abs(node_.extent) : node_.extent,
                 fmt::format("the extent of node '{}'", node_.name));
    require(!node_.count_normalized || node_.op == Op::convolution,
            "node '{}' is count-normalised, which only a rigid convolution can be", node_.name);
    NodeOutput result =
        product("weights", weights, static_cast<int>(weights.size()) - 1, level_after(node_.strided ? 1 : 0));
    shaped("kernel_points", {kernel_size(), 3},
           fmt::format("the {} kernel points of {}", kernel_size(), result.width_source));
    require(node_.inputs.size() == 1 || input(1).level == result.level,
            "the second input of node '{}' must have a row for each of its queries", node_.name);
    return result;
  }

  NodeOutput convolution() const { return over_kernel({any, input().channels, any}); }

  NodeOutput deformable_convolution() const {
    expect(2, {"weights", "kernel_points"});
    NodeOutput result = convolution();
    require(input(1).channels == 3 * kernel_size() || input(1).channels == 4 * kernel_size(),
            "the {} kernel points of {} need 3 or 4 offsets each, and there are {}", kernel_size(),
            result.width_source, input(1).describe());
    check_range(node_.repulse_extent, "a repulse extent", 0, 1e9);
    check_range(node_.fitting_power, "a fitting power", 0, 1e9);
    return result;
  }

  NodeOutput depthwise_convolution() const {
    expect(node_.inputs.size() == 2 ? 2 : 1, {"weights", "kernel_points"});
    NodeOutput result = over_kernel({any, input().channels});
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

  NodeOutput group_norm() const {
    check_norm({"weight", "bias"});
    require(node_.groups >= 1 && input().channels % node_.groups == 0,
            "node '{}' has {} groups, which do not divide its {}", node_.name, node_.groups,
            input().describe());
    return input();
  }

  NodeOutput batch_norm() const {
    check_norm({"weight", "bias", "running_mean", "running_var"});
    check_range(node_.momentum, "a momentum", 0, 1);
    const std::vector<float>& variances = network_.tensor(node_, "running_var").values;
    require(*std::min_element(variances.begin(), variances.end()) >= 0, "tensor '{}' has a negative variance",
            node_.tensors.at("running_var"));
    return input();
  }

  const Network& network_;
  const Node& node_;
  const std::vector<NodeOutput>& earlier_;
};

}  // namespace

NodeOutput output_of(const Network& network, const Node& node, const std::vector<NodeOutput>& earlier) {
  return NodeCheck(network, node, earlier).output();
}

void check_length(double length, std::string_view what) {
  require(length >= 1e-9 && length <= 1e9, "{} is {}; it must be a positive length, from 1e-9 to 1e9", what,
          length);
}

}  // namespace kpconv
