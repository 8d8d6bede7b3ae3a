#include "train/continuation.hpp"

#include <algorithm>
#include <set>

#include "core/fail.hpp"
#include "net/graph/validation.hpp"

namespace kpconv {
namespace {

void rescale(Network& network, double factor) {
  for (double& cell : network.cells) cell *= factor;
  std::set<std::string> kernels;
  for (Node& node : network.nodes) {
    node.radius *= factor;
    node.extent *= factor;
    if (is_convolution(node.op)) kernels.insert(node.tensors.at("kernel_points"));
  }
  for (const std::string& name : kernels) {
    for (float& value : network.tensors.at(name).values) value = static_cast<float>(value * factor);
  }
}

/// Gives the last linear layer, and each layer after it, a row for each of the new classes.
void replace_head(Network& network, const std::vector<ClassInfo>& classes) {
  const std::vector<ClassInfo>& known = network.info.classes;
  for (const Node* node = &network.nodes.back();; node = &network.nodes[node->inputs[0]]) {
    if (node->op != Op::linear && node->op != Op::bias && node->op != Op::batch_norm &&
        node->op != Op::leaky_relu) {
      fail(ErrorCode::model_mismatch,
           "the model's classes cannot be changed: its logits come from '{}', which is no linear layer",
           node->name);
    }
    for (const auto& [role, name] : node->tensors) {
      Tensor& tensor = network.tensors.at(name);
      const int64_t width = std::ssize(tensor.values) / std::ssize(known);
      const bool scales = node->op == Op::batch_norm && (role == "weight" || role == "running_var");
      std::vector<float> values(classes.size() * width, scales ? 1 : 0);
      for (int64_t row = 0; row < std::ssize(classes); ++row) {
        const auto old = std::ranges::find(known, classes[row].code, &ClassInfo::code);
        if (old != known.end())
          std::copy_n(tensor.values.begin() + (old - known.begin()) * width, width,
                      values.begin() + row * width);
      }
      tensor.shape[0] = std::ssize(classes);
      tensor.values = std::move(values);
    }
    if (node->op == Op::linear) return;
  }
}

/// Brings a backbone's last layer to the input points, and gives it logits.
void add_head(Network& network, int64_t classes) {
  const NodeShape last = network.shapes.back();
  const auto append = [&](const std::string& name, Op op) -> Node& {
    return network.nodes.emplace_back(Node{"new_head." + name, op, {network.last_node()}});
  };
  for (int level = last.level; level > 0; --level) append(fmt::format("upsample{}", level), Op::upsample);
  append("linear", Op::linear).tensors["weight"] = "new_head.weight";
  append("bias", Op::bias).tensors["bias"] = "new_head.bias";
  network.tensors["new_head.weight"] = {{classes, last.channels},
                                        std::vector<float>(classes * last.channels)};
  network.tensors["new_head.bias"] = {{classes}, std::vector<float>(classes)};
  network.info.task = Task::segmentation;
}

}  // namespace

bool same_codes(const std::vector<ClassInfo>& a, const std::vector<ClassInfo>& b) {
  return std::ranges::equal(a, b, {}, &ClassInfo::code, &ClassInfo::code);
}

Network continued_network(const Network& from, const ModelInfo& model) {
  Network network = from;
  rescale(network, model.cell / from.info.cell);
  if (from.info.task == Task::features) {
    add_head(network, std::ssize(model.classes));
  } else if (!same_codes(from.info.classes, model.classes)) {
    replace_head(network, model.classes);
  }
  network.info.classes = model.classes;
  network.info.features = model.features;
  network.info.input_radius = model.input_radius;
  complete_network(network);
  return network;
}

}  // namespace kpconv
