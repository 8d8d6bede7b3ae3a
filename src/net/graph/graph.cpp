#include <kpconv/graph.hpp>

#include <algorithm>

#include "core/views.hpp"
#include "net/graph/network.hpp"
#include "net/graph/validation.hpp"

namespace kpconv {
namespace {

/// A node and its tensors, which join the network together or not at all.
class Draft {
 public:
  Draft(Network& network, Node node, std::initializer_list<std::string_view> inputs, const std::string& name,
        std::string_view kind)
      : network_(network), node_(std::move(node)) {
    node_.name = name;
    for (size_t number = network.nodes.size(); name.empty(); ++number) {
      node_.name = fmt::format("{}_{}", kind, number);
      if (network.find_node(node_.name) < 0) break;
    }
    require(network.find_node(node_.name) < 0, "the graph has a layer named '{}' already", node_.name);
    for (const std::string_view input : inputs) {
      node_.inputs.push_back(network.find_node(input));
      require(node_.inputs.back() >= 0, "layer '{}' reads '{}', which is not a layer of the graph",
              node_.name, input);
    }
  }

  Tensor& matrix(const char* role, View<const float> view) try {
    const std::string& name = node_.tensors[role] = node_.name + "." + role;
    require(view.memory == Memory::host, "tensor '{}' must be in host memory", name);
    require(view.data != nullptr && element_count({view.rows, view.cols}) > 0 && view.stride >= view.cols,
            "tensor '{}' is empty or malformed: [{}, {}] with a stride of {}", name, view.rows, view.cols,
            view.stride);
    Tensor& tensor = tensors_[name] = {{view.rows, view.cols}, std::vector<float>(view.rows * view.cols)};
    copy_on_host(bytes_of(view), bytes_of(view_of(tensor.values, view.cols)));
    return tensor;
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory, "out of memory for the {} of layer '{}'", role, node_.name);
  }

  Draft& vector(const char* role, View<const float> view) {
    Tensor& tensor = matrix(role, view);
    require(view.rows == 1 || view.cols == 1, "tensor '{}' is {}; it must be one row or one column",
            node_.tensors[role], shape_text(tensor.shape));
    tensor.shape = {view.rows * view.cols};
    return *this;
  }

  Draft& kernel(View<const float> kernel_points, View<const float> weights) {
    matrix("kernel_points", kernel_points);
    Tensor& tensor = matrix("weights", weights);
    require(weights.rows % kernel_points.rows == 0,
            "tensor '{}' has {} rows, which is not a multiple of the {} kernel points",
            node_.tensors["weights"], weights.rows, kernel_points.rows);
    tensor.shape = {kernel_points.rows, weights.rows / kernel_points.rows, weights.cols};
    return *this;
  }

  /// Takes an earlier depthwise layer's kernel points if they are equal, so that the two can share their
  /// links.
  Draft& depthwise_kernel(View<const float> kernel_points, View<const float> weights) {
    matrix("weights", weights);
    const Tensor& own = matrix("kernel_points", kernel_points);
    const auto earlier = std::ranges::find_if(network_.nodes, [&](const Node& other) {
      return other.op == Op::depthwise_convolution && network_.tensor(other, "kernel_points") == own;
    });
    if (earlier != network_.nodes.end()) {
      tensors_.erase(std::exchange(node_.tensors["kernel_points"], earlier->tensors.at("kernel_points")));
    }
    return *this;
  }

  std::string add() {
    network_.tensors.merge(tensors_);
    return network_.nodes.emplace_back(std::move(node_)).name;
  }

 private:
  Network& network_;
  Node node_;
  std::map<std::string, Tensor> tensors_;
};

Node convolution_node(Op op, const GraphConvolution& options) {
  return {.op = op,
          .radius = options.neighborhood.radius,
          .nearest = options.neighborhood.nearest,
          .extent = options.extent,
          .strided = options.strided,
          .influence = options.influence,
          .aggregation = options.aggregation,
          .count_normalized = options.count_normalized,
          .repulse_extent = options.repulse_extent,
          .fitting_power = options.fitting_power};
}

}  // namespace

using Layer = Graph::Layer;

Graph::Graph(const GraphOptions& options)
    : network_(std::make_unique<Network>(Network{.info = {.task = options.task,
                                                          .input_radius = options.input_radius,
                                                          .neighbor_limits = options.neighbor_limits,
                                                          .features = options.features,
                                                          .classes = options.classes},
                                                 .cells = options.cells,
                                                 .nodes = {{.name = input, .op = Op::input}}})) {}

Graph::Graph(Graph&&) noexcept = default;
Graph& Graph::operator=(Graph&&) noexcept = default;
Graph::~Graph() = default;

Layer Graph::convolve(const Layer& x, View<const float> kernel_points, View<const float> weights,
                      const GraphConvolution& options, const std::string& name) {
  return Draft(held(network_, "graph"), convolution_node(Op::convolution, options), {x}, name, "convolution")
      .kernel(kernel_points, weights)
      .add();
}

Layer Graph::convolve_deformable(const Layer& x, const Layer& offsets, View<const float> kernel_points,
                                 View<const float> weights, const GraphConvolution& options,
                                 const std::string& name) {
  return Draft(held(network_, "graph"), convolution_node(Op::deformable_convolution, options), {x, offsets},
               name, "deformable")
      .kernel(kernel_points, weights)
      .add();
}

Layer Graph::convolve_depthwise(const Layer& x, const Layer& attention, View<const float> kernel_points,
                                View<const float> weights, const GraphConvolution& options,
                                const std::string& name) {
  const Node node = convolution_node(Op::depthwise_convolution, options);
  Draft draft = attention.empty() ? Draft(held(network_, "graph"), node, {x}, name, "depthwise")
                                  : Draft(held(network_, "graph"), node, {x, attention}, name, "depthwise");
  return draft.depthwise_kernel(kernel_points, weights).add();
}

Layer Graph::linear(const Layer& x, View<const float> weights, const std::string& name) try {
  Draft draft(held(network_, "graph"), {.op = Op::linear}, {x}, name, "linear");
  Tensor& weight = draft.matrix("weight", weights);
  weight = transposed(weight);
  return draft.add();
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "out of memory for the weights of a linear layer");
}

Layer Graph::bias(const Layer& x, View<const float> values, const std::string& name) {
  return Draft(held(network_, "graph"), {.op = Op::bias}, {x}, name, "bias").vector("bias", values).add();
}

Layer Graph::batch_norm(const Layer& x, const GraphBatchNorm& norm, const std::string& name) {
  return Draft(held(network_, "graph"),
               {.op = Op::batch_norm, .epsilon = norm.epsilon, .momentum = norm.momentum}, {x}, name,
               "batch_norm")
      .vector("weight", norm.weights)
      .vector("bias", norm.bias)
      .vector("running_mean", norm.running_mean)
      .vector("running_var", norm.running_variance)
      .add();
}

Layer Graph::group_norm(const Layer& x, int groups, View<const float> weights, View<const float> bias,
                        double epsilon, const std::string& name) {
  return Draft(held(network_, "graph"), {.op = Op::group_norm, .groups = groups, .epsilon = epsilon}, {x},
               name, "group_norm")
      .vector("weight", weights)
      .vector("bias", bias)
      .add();
}

Layer Graph::leaky_relu(const Layer& x, double negative_slope, const std::string& name) {
  return Draft(held(network_, "graph"), {.op = Op::leaky_relu, .negative_slope = negative_slope}, {x}, name,
               "leaky_relu")
      .add();
}

Layer Graph::add(const Layer& a, const Layer& b, const std::string& name) {
  return Draft(held(network_, "graph"), {.op = Op::add}, {a, b}, name, "add").add();
}

Layer Graph::concat(const Layer& a, const Layer& b, const std::string& name) {
  return Draft(held(network_, "graph"), {.op = Op::concat}, {a, b}, name, "concat").add();
}

Layer Graph::max_pool(const Layer& x, const Neighborhood& neighborhood, Padding padding,
                      const std::string& name) {
  const Node node{
      .op = Op::max_pool, .radius = neighborhood.radius, .nearest = neighborhood.nearest, .padding = padding};
  return Draft(held(network_, "graph"), node, {x}, name, "max_pool").add();
}

Layer Graph::cell_pool(const Layer& x, const std::string& name) {
  return Draft(held(network_, "graph"), {.op = Op::cell_pool}, {x}, name, "cell_pool").add();
}

Layer Graph::nearest_upsample(const Layer& x, const std::string& name) {
  return Draft(held(network_, "graph"), {.op = Op::upsample}, {x}, name, "upsample").add();
}

Layer Graph::cell_upsample(const Layer& x, const std::string& name) {
  return Draft(held(network_, "graph"), {.op = Op::cell_upsample}, {x}, name, "cell_upsample").add();
}

Layer Graph::global_average(const Layer& x, const std::string& name) {
  return Draft(held(network_, "graph"), {.op = Op::global_average}, {x}, name, "global_average").add();
}

Model Graph::model(const std::vector<Layer>& outputs) const try {
  auto network = std::make_shared<Network>(held(network_, "graph"));
  network->info.outputs = outputs;
  if (outputs.empty() && network->info.task == Task::features)
    network->info.outputs = {network->nodes.back().name};
  complete_network(*network);
  return make_model(std::move(network));
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "out of memory while making a model");
}

}  // namespace kpconv
