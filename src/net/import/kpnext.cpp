#include "net/import/kpnext.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "net/import/datasets.hpp"
#include "net/import/module_builder.hpp"

namespace kpconv {
namespace {

class Builder : ModuleBuilder {
 public:
  Builder(const KpnextParameters& parameters, Network& network, const std::filesystem::path& path)
      : ModuleBuilder(network), parameters_(parameters), network_(network), path_(path) {}

  void build() {
    const int levels = static_cast<int>(parameters_.layer_blocks.size());
    for (int level = 0; level < levels; ++level)
      network_.cells.push_back(parameters_.in_sub_size * scale(level));
    // The input was subsampled at both sizes.
    network_.cells[0] = std::max(parameters_.in_sub_size, parameters_.init_sub_size);
    const bool classifies = parameters_.task == Task::classification;
    network_.info.classes = classes(axis_size(classifies ? "head.2.weight" : "head.1.weight", 2, 0));

    int x = stem();
    std::vector<int> skips;
    for (int level = 0; level < levels; ++level) {
      if (level > 0) {
        skips.push_back(x);
        x = add({.name = fmt::format("pooling_{}", level), .op = Op::cell_pool, .inputs = {x}});
      }
      int upcut = no_upcut;
      for (int index = 0; index < parameters_.layer_blocks[level]; ++index) {
        x = block(encoder(level, index), level, x, upcut);
      }
    }
    if (classifies) {
      x = linear("head.0.mlp", add({.name = "global_pooling", .op = Op::global_average, .inputs = {x}}));
      bias("head.2.bias", linear("head.2", activation("head.0", bias("head.0.norm.norm.bias", x))));
      return;
    }
    for (int level = levels - 2; level >= 0; --level) {
      const std::string name = fmt::format("decoder_unary_{}", level + 1);
      x = add({.name = fmt::format("upsampling_{}", level + 1), .op = Op::cell_upsample, .inputs = {x}});
      x = unary(name, concat(name, x, skips[level]));
      int upcut = no_upcut;
      if (parameters_.decoder_layer) x = block(fmt::format("decoder_layer_{}", level + 1), level, x, upcut);
    }
    bias("head.1.bias", linear("head.1", unary("head.0", x)));
  }

 private:
  static constexpr int no_upcut = -1;

  static std::string encoder(int level, int index) { return fmt::format("encoder_{}.{}", level + 1, index); }

  std::vector<ClassInfo> classes(int64_t logits) const {
    if (!parameters_.classes.empty()) return parameters_.classes;
    std::vector<ClassInfo> counted = dataset_classes("", logits);
    for (int64_t index = 0; index < logits && logits == std::ssize(parameters_.logit_names); ++index)
      counted[index].name = parameters_.logit_names[index];
    return counted;
  }

  double scale(int level) const { return std::pow(parameters_.radius_scaling, level); }

  Node kernel_node(const std::string& name, Op op, int level, int x) const {
    // Negative where the data was not subsampled. Only a linear influence sees the sign.
    const double extent = parameters_.init_sub_size * parameters_.kp_sigma * scale(level);
    return {.name = name,
            .op = op,
            .inputs = {x},
            .nearest = true,
            .extent = parameters_.influence == Influence::linear ? extent : std::abs(extent),
            .influence = parameters_.influence,
            .aggregation = Aggregation::closest};
  }

  int norm(const std::string& name, int x) {
    return batch_norm(name + ".norm.batch_norm", x, parameters_.bn_momentum);
  }
  int mlp(const std::string& name, int x) { return norm(name + ".1", linear(name + ".0", x)); }
  int unary(const std::string& name, int x) {
    return activation(name, norm(name + ".norm", linear(name + ".mlp", x)));
  }

  int stem() {
    // The second axis counts groups of channels.
    if (axis_size("stem.conv.weights", 4, 1) == 1) {
      std::vector<int64_t>& shape = find_tensor("stem.conv.weights")->shape;
      shape.erase(shape.begin() + 1);
    }
    return activation("stem",
                      norm("stem.norm", convolution(kernel_node("stem.conv", Op::convolution, 0, 0))));
  }

  int attention(const std::string& name, int x) {
    const std::string inner = name + ".alpha_mlp";
    x = linear(inner + ".3", activation(inner, bias(inner + ".1.norm.bias", linear(inner + ".0", x))));
    if (parameters_.inv_grp_norm) return group_norm(name + ".grpnorm", x, parameters_.kernel_size);
    for (const char* unused : {".grpnorm.weight", ".grpnorm.bias"}) network_.tensors.erase(name + unused);
    return x;
  }

  /// Every block stores kernel points, and with `share_kp` all of a level use the first one's.
  void drop_unused_kernel(const std::string& own, const std::string& shared) {
    const Tensor* unused = find_tensor(own);
    const Tensor* used = find_tensor(shared);
    if (unused == nullptr) fail(ErrorCode::invalid_file, "{}: tensor '{}' is missing", path_.string(), own);
    if (used != nullptr && used->shape != unused->shape) {
      fail(ErrorCode::invalid_file, "{}: tensor '{}' has shape {}, and tensor '{}' of the same level has {}",
           path_.string(), own, shape_text(unused->shape), shared, shape_text(used->shape));
    }
    network_.tensors.erase(own);
  }

  int depthwise(const std::string& name, int level, int x) {
    Node node = kernel_node(name, Op::depthwise_convolution, level, x);
    if (has_module(name + ".alpha_mlp")) node.inputs.push_back(attention(name, x));
    if (!parameters_.share_kp) return convolution(node);
    const std::string& shared = node.tensors["kernel_points"] = encoder(level, 0) + ".conv.kernel_points";
    if (name + ".kernel_points" != shared) drop_unused_kernel(name + ".kernel_points", shared);
    return add(node, {"weights"});
  }

  /// `upcut` is the wide layer of the block before, and becomes this one's.
  int block(const std::string& name, int level, int x, int& upcut) {
    int wide =
        mlp(name + ".up_mlp",
            activation(name + ".conv", norm(name + ".conv_norm", depthwise(name + ".conv", level, x))));
    if (upcut != no_upcut) wide = sum(name + ".up_mlp", wide, upcut);
    wide = activation(name + ".up_mlp", wide);
    if (parameters_.kpx_upcut) upcut = wide;
    const int main = mlp(name + ".down_mlp", wide);
    const int shortcut = has_module(name + ".mlp_downcut") ? mlp(name + ".mlp_downcut", x) : x;
    return activation(name, sum(name, main, shortcut));
  }

  const KpnextParameters& parameters_;
  Network& network_;
  const std::filesystem::path& path_;
};

}  // namespace

Network import_kpnext(const KpnextParameters& parameters, Tensors tensors, const std::filesystem::path& path,
                      const ModelOptions& options) {
  std::vector<int> limits = parameters.neighbor_limits;
  if (limits.empty()) {
    require(!options.neighbor_limits.empty(),
            "{} has no model.neighbor_limits; give the {} that training printed, as with 'kpconv import "
            "--neighbor-limits'",
            path.string(), parameters.layer_blocks.size());
    limits.assign(parameters.layer_blocks.size(), 1);
  }
  const int count = parameters.input_channels;
  const std::vector<InputFeature> known =
      kpnext_features(parameters.dataset, count, parameters.chromatic_norm, parameters.height_norm);
  Network network{.info = {.task = parameters.task,
                           .input_radius = parameters.in_radius,
                           .neighbor_limits = limits,
                           .features = features_or_placeholders(known, count, path, options)},
                  .tensors = std::move(tensors)};
  Builder(parameters, network, path).build();
  if (parameters.task == Task::segmentation && parameters.test_radius > parameters.in_radius)
    network.info.test_radius = parameters.test_radius;
  return network;
}

}  // namespace kpconv
