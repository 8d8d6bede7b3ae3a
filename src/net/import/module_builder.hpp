#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "net/graph/network.hpp"

namespace kpconv {

/// Adds nodes, named after PyTorch's modules, to a network that has a checkpoint's tensors. Each method
/// returns the index of its last node. Tensors are only named here: `complete_network` reports those that are
/// missing, misshapen or left over.
class ModuleBuilder {
 public:
  /// Adds the input, as node 0. A tensor's name is `tensor_prefix`, its module's name, and its role.
  explicit ModuleBuilder(Network& network, std::string tensor_prefix = "", double negative_slope = 0.1);

  bool has_module(const std::string& name) const;

  /// Null if there is no such tensor.
  Tensor* find_tensor(const std::string& name) const;

  /// The size of one axis of a tensor, or 0 if the tensor is missing, empty or has another number of axes.
  int64_t axis_size(const std::string& name, size_t axes, size_t axis) const;

  /// A wrong cell or radius would give wrong results in silence, and a convolution's kernel points give it
  /// away. Throws `invalid_argument`, ending with `advice`, if they were made for another.
  void check_radius(const std::string& convolution, double cell, double radius_in_cells,
                    const std::filesystem::path& path, std::string_view advice) const;

  /// Makes a block's result go by the block's name, for users to read.
  int named(const std::string& name, int x);

  int add(Node node, std::initializer_list<const char*> roles = {});
  int convolution(Node node) { return add(std::move(node), {"weights", "kernel_points"}); }
  int linear(const std::string& name, int x);
  int batch_norm(const std::string& name, int x, double momentum);
  int group_norm(const std::string& name, int x, int groups);

  /// The node has the name of its tensor.
  int bias(const std::string& tensor, int x);

  // These nodes belong to the module `name`, and add a suffix to it.
  int activation(const std::string& name, int x);
  int sum(const std::string& name, int a, int b);
  int concat(const std::string& name, int a, int b);

  /// A module with its norm, before the activation.
  using Part = std::function<int(const std::string& name, int x)>;

  /// The `resnetb` block. It is strided if `pooling_radius` is not 0. `convolve` gets the block's name.
  int bottleneck(const std::string& name, int x, double pooling_radius, const Part& unary,
                 const Part& convolve);

 private:
  Network& network_;
  std::string tensor_prefix_;
  double negative_slope_;
};

}  // namespace kpconv
