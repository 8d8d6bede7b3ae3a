/// Fused programs against their graphs run node by node on the oracle.

#include "net/run/passes.hpp"

#include <algorithm>

#include "net/file/model_file.hpp"
#include "net/graph/validation.hpp"
#include "operators/devices.hpp"
#include "operators/oracle.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

/// Builds a network of two levels, and computes each node's value as it goes.
class Graph {
 public:
  Graph() {
    network_.cells = {0.1, 0.4};
    network_.info = {.input_radius = 1, .neighbor_limits = {9, 5}, .features = {{"a"}, {"b"}, {"c"}, {"d"}}};
    const Floats fine = random_floats(120, 3, 0.5F, 1);
    points_ = {fine, oracle::grid_subsample(fine, 0.4, {}, fine, Ints::Zero(120, 1)).points.cast<float>()};
    push({.op = Op::input}, 0, random_floats(120, 4, 1, 2).cast<double>());
  }

  int convolution(int x, int64_t outputs, bool strided = false) {
    Node node{.op = Op::convolution, .inputs = {x}, .radius = 0.5, .extent = 0.3, .strided = strided};
    const int level = levels_[x] + (strided ? 1 : 0);
    const Floats kernel = 0.3F * tensor(node, "kernel_points", {3, 3});
    network_.tensors[node.tensors["kernel_points"]].values.assign(kernel.data(),
                                                                  kernel.data() + kernel.size());
    const Floats weights = tensor(node, "weights", {3, values_[x].cols(), outputs});
    return push(node, level,
                oracle::convolve(points_[level], points_[levels_[x]], table_to(level, x), values_[x], kernel,
                                 weights, 0.3, {}));
  }

  int linear(int x, int64_t outputs) {
    Node node{.op = Op::linear, .inputs = {x}};
    const Floats weight = tensor(node, "weight", {outputs, values_[x].cols()});
    return push(node, levels_[x], oracle::linear(values_[x], weight.transpose(), {}));
  }

  int norm(int x) {
    Node node{.op = Op::batch_norm, .inputs = {x}, .epsilon = 0.01};
    const auto row = [&](const char* role) -> Floats {
      return tensor(node, role, {values_[x].cols()}).replicate(values_[x].rows(), 1);
    };
    const Floats centered = values_[x] - row("running_mean");
    const Floats scaled =
        centered.array() / (row("running_var").array() + 0.01F).sqrt() * row("weight").array();
    const Floats shifted = scaled + row("bias");
    return push(node, levels_[x], shifted.cast<double>());
  }

  int bias(int x) {
    Node node{.op = Op::bias, .inputs = {x}};
    const Floats shifted =
        values_[x] + tensor(node, "bias", {values_[x].cols()}).replicate(values_[x].rows(), 1);
    return push(node, levels_[x], shifted.cast<double>());
  }

  int act(int x) {
    return push({.op = Op::leaky_relu, .inputs = {x}, .negative_slope = 0.1}, levels_[x],
                values_[x].cwiseMax(0.1F * values_[x]).cast<double>());
  }

  int add(int a, int b) {
    return push({.op = Op::add, .inputs = {a, b}}, levels_[a], (values_[a] + values_[b]).cast<double>());
  }

  int concat(int a, int b) {
    Floats both(values_[a].rows(), values_[a].cols() + values_[b].cols());
    both << values_[a], values_[b];
    return push({.op = Op::concat, .inputs = {a, b}}, levels_[a], both.cast<double>());
  }

  int pool(int x) {
    return push({.op = Op::max_pool, .inputs = {x}, .radius = 0.5}, 1,
                oracle::max_pool(values_[x], table_to(1, x), Padding::zero));
  }

  int upsample(int x) {
    return push({.op = Op::upsample, .inputs = {x}}, 0,
                oracle::nearest_upsample(values_[x], oracle::radius_search(points_[0], points_[1], 1000, 1)));
  }

  /// Checks the last node's value on every device, and returns the steps that gave it.
  std::vector<Step> check() {
    for (int32_t code = 0; code < values_.back().cols(); ++code) network_.info.classes.push_back({code});
    complete_network(network_);
    const TemporaryFolder folder;
    write_model_file(network_, folder / "graph.safetensors");
    const Model model = Model::load(folder / "graph.safetensors");
    on_every_device([&](Context& context) {
      Floats features = values_[0];
      check_close(as_eigen(model.forward(context, view(points_[0]), view(features))), values_.back());
      check_equal(features, values_[0]);
    });
    return compile(network_, {static_cast<int>(values_.size()) - 1}).steps;
  }

 private:
  Ints table_to(int level, int x) const {
    return oracle::radius_search(points_[level], points_[levels_[x]], 0.5,
                                 network_.info.neighbor_limits[levels_[x]]);
  }

  Floats tensor(Node& node, const std::string& role, const std::vector<int64_t>& shape) {
    const auto seed = static_cast<unsigned>(network_.tensors.size());
    Floats values = random_floats(element_count(shape) / shape.back(), shape.back(), 1, 10 + seed);
    if (role == "running_var") values = values.cwiseAbs();
    node.tensors[role] = "tensor" + std::to_string(seed);
    network_.tensors[node.tensors[role]] = {shape, {values.data(), values.data() + values.size()}};
    return values;
  }

  int push(Node node, int level, const Doubles& value) {
    node.name = "node" + std::to_string(network_.nodes.size());
    network_.nodes.push_back(std::move(node));
    levels_.push_back(level);
    values_.emplace_back(value.cast<float>());
    return static_cast<int>(values_.size()) - 1;
  }

  Network network_;
  std::vector<Floats> points_;
  std::vector<int> levels_;
  std::vector<Floats> values_;
};

}  // namespace

TEST_CASE("passes: a U-net needs one step for each product and pooling") {
  Graph g;
  const int skip = g.act(g.norm(g.convolution(0, 6)));
  const int branch = g.norm(g.linear(g.act(g.bias(g.convolution(skip, 5, true))), 9));
  const int coarse = g.act(g.add(branch, g.norm(g.linear(g.pool(skip), 9))));
  g.bias(g.linear(g.act(g.norm(g.linear(g.concat(g.upsample(coarse), skip), 7))), 3));
  const std::vector<Step> steps = g.check();
  CHECK(steps.size() == 8);
  CHECK(std::ranges::count(steps, Step::Kind::gather, &Step::kind) == 0);
  CHECK(std::ranges::count_if(steps, [](const Step& step) { return step.overwritten != unset; }) == 1);
}

TEST_CASE("passes: a residual block may follow an upsampling") {
  Graph g;
  const int both = g.concat(g.upsample(g.pool(0)), 0);
  const int branch = g.linear(g.convolution(g.act(g.linear(both, 3)), 3), 8);
  g.convolution(g.act(g.add(branch, both)), 2);
  g.check();
}

TEST_CASE("passes: what cannot be fused is still computed", "[large]") {
  Graph g;
  const int shared = g.linear(g.act(g.norm(0)), 4);
  const int sum = g.add(g.act(shared), g.norm(shared));
  const int with_input = g.add(g.linear(g.norm(g.act(g.act(sum))), 4), 0);
  const int doubled = g.norm(g.add(with_input, with_input));
  g.concat(g.upsample(g.bias(g.pool(doubled))), g.add(g.linear(doubled, 4), doubled));
  g.check();
}

}  // namespace kpconv::test
