#include "net/import/module_builder.hpp"

#include "core/fail.hpp"

namespace kpconv {
namespace {

// The whole family agrees on these.
constexpr double negative_slope = 0.1;
constexpr double norm_epsilon = 1e-5;

}  // namespace

ModuleBuilder::ModuleBuilder(Network& network, std::string tensor_prefix)
    : network_(network), tensor_prefix_(std::move(tensor_prefix)) {
  add({.name = "input", .op = Op::input});
}

bool ModuleBuilder::has_module(const std::string& name) const {
  const std::string start = tensor_prefix_ + name + ".";
  const auto next = network_.tensors.lower_bound(start);
  return next != network_.tensors.end() && next->first.starts_with(start);
}

Tensor* ModuleBuilder::find_tensor(const std::string& name) const {
  const auto found = network_.tensors.find(tensor_prefix_ + name);
  return found == network_.tensors.end() ? nullptr : &found->second;
}

int64_t ModuleBuilder::axis_size(const std::string& name, size_t axes, size_t axis) const {
  const Tensor* tensor = find_tensor(name);
  return tensor != nullptr && tensor->shape.size() == axes && !tensor->values.empty() ? tensor->shape[axis]
                                                                                      : 0;
}

int ModuleBuilder::add(Node node, std::initializer_list<const char*> roles) {
  if (network_.nodes.size() == max_nodes)
    fail(ErrorCode::invalid_file, "the network would have more than {} nodes", max_nodes);
  for (const char* role : roles) node.tensors[role] = tensor_prefix_ + node.name + "." + role;
  network_.nodes.push_back(std::move(node));
  return static_cast<int>(network_.nodes.size()) - 1;
}

int ModuleBuilder::linear(const std::string& name, int x) {
  return add({.name = name, .op = Op::linear, .inputs = {x}}, {"weight"});
}

int ModuleBuilder::batch_norm(const std::string& name, int x, double momentum) {
  network_.tensors.erase(tensor_prefix_ + name + ".num_batches_tracked");
  return add(
      {.name = name, .op = Op::batch_norm, .inputs = {x}, .epsilon = norm_epsilon, .momentum = momentum},
      {"weight", "bias", "running_mean", "running_var"});
}

int ModuleBuilder::group_norm(const std::string& name, int x, int groups) {
  return add({.name = name, .op = Op::group_norm, .inputs = {x}, .groups = groups, .epsilon = norm_epsilon},
             {"weight", "bias"});
}

int ModuleBuilder::bias(const std::string& tensor, int x) {
  return add({.name = tensor, .op = Op::bias, .inputs = {x}, .tensors = {{"bias", tensor_prefix_ + tensor}}});
}

int ModuleBuilder::activation(const std::string& name, int x) {
  return add({.name = name + ".act", .op = Op::leaky_relu, .inputs = {x}, .negative_slope = negative_slope});
}

int ModuleBuilder::sum(const std::string& name, int a, int b) {
  return add({.name = name + ".add", .op = Op::add, .inputs = {a, b}});
}

int ModuleBuilder::concat(const std::string& name, int a, int b) {
  return add({.name = name + ".concat", .op = Op::concat, .inputs = {a, b}});
}

int ModuleBuilder::bottleneck(const std::string& name, int x, double pooling_radius, const Part& unary,
                              const Part& convolve) {
  int main = x;
  if (has_module(name + ".unary1")) main = activation(name + ".unary1", unary(name + ".unary1", x));
  main = unary(name + ".unary2", activation(name + ".KPConv", convolve(name, main)));
  int shortcut = x;
  if (pooling_radius != 0) {
    shortcut = add({.name = name + ".max_pool", .op = Op::max_pool, .inputs = {x}, .radius = pooling_radius});
  }
  if (has_module(name + ".unary_shortcut")) shortcut = unary(name + ".unary_shortcut", shortcut);
  return activation(name, sum(name, main, shortcut));
}

}  // namespace kpconv
