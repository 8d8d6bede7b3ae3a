#include "net/import/module_builder.hpp"

#include <cmath>

#include "core/fail.hpp"

namespace kpconv {
namespace {

constexpr double norm_epsilon = 1e-5;

/// Kernel points other than the centre lie on average at this share of the radius. More than 30 are placed
/// another way.
constexpr double kernel_spread = 0.66;
constexpr int64_t max_spread_points = 30;

}  // namespace

ModuleBuilder::ModuleBuilder(Network& network, std::string tensor_prefix, double negative_slope)
    : network_(network), tensor_prefix_(std::move(tensor_prefix)), negative_slope_(negative_slope) {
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

void ModuleBuilder::check_radius(const std::string& convolution, double cell, double radius_in_cells,
                                 const std::filesystem::path& path, std::string_view advice) const {
  const Tensor* kernel = find_tensor(convolution + ".kernel_points");
  const int64_t count = axis_size(convolution + ".kernel_points", 2, 0);
  if (count < 2 || count > max_spread_points || kernel->shape[1] != 3 ||
      count != axis_size(convolution + ".weights", 3, 0))
    return;
  double total = 0;
  for (int64_t k = 1; k < count; ++k)
    total += std::hypot(kernel->values[3 * k], kernel->values[3 * k + 1], kernel->values[3 * k + 2]);
  const double trained = total / static_cast<double>(count - 1) / kernel_spread;
  const double given = radius_in_cells * cell;
  require(!std::isfinite(trained) || std::abs(trained - given) <= 0.1 * given,
          "the kernel points of {} were made for a radius of about {:.3g}, and {} cells of {} are {:.3g}; {}",
          path.string(), trained, radius_in_cells, cell, given, advice);
}

int ModuleBuilder::named(const std::string& name, int x) {
  network_.nodes[x].name = name;
  return x;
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
  return add({.name = name + ".act", .op = Op::leaky_relu, .inputs = {x}, .negative_slope = negative_slope_});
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
