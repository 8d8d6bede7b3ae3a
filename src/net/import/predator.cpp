#include "net/import/predator.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "net/import/datasets.hpp"
#include "net/import/module_builder.hpp"
#include "net/import/settings/forks.hpp"

namespace kpconv {
namespace {

class Builder : ModuleBuilder {
 public:
  Builder(const Parameters& parameters, Network& network)
      : ModuleBuilder(network), parameters_(parameters), network_(network) {}

  void build(const std::filesystem::path& path, const ModelOptions& options) {
    const std::string first = block(0);
    check_radius(first + ".KPConv", parameters_.first_subsampling_dl, parameters_.conv_radius, path,
                 options.config.empty() ? "check --cell and --conv-radius" : "check --config");
    const int count = static_cast<int>(std::max<int64_t>(axis_size(first + ".KPConv.weights", 3, 1), 1));
    network_.info.features = features_or_placeholders(dataset_features("", count), count, path, options);
    network_.cells = {parameters_.first_subsampling_dl};

    int x = named(first, activation(first, kpconv(first, ".batch_norm", 0, false)));
    for (int index = 1; has_module(block(index)); ++index) {
      // No file records the architecture, and the width doubles after each strided block.
      const bool strided = width(index + 1) > width(index);
      if (strided) network_.info.outputs.push_back(network_.nodes[x].name);
      x = residual(block(index), x, strided);
      if (strided) network_.cells.push_back(2 * network_.cells.back());
    }
    network_.info.outputs.push_back(network_.nodes[x].name);
    // A Conv1d of width 1.
    if (axis_size("bottle.weight", 3, 2) == 1) find_tensor("bottle.weight")->shape.pop_back();
    x = linear("bottle", x);
    named("bottle.mlp", x);
    named("bottle", bias("bottle.bias", x));
    network_.info.outputs.emplace_back("bottle");
  }

 private:
  static std::string block(int index) { return fmt::format("encoder_blocks.{}", index); }
  int64_t width(int index) const { return axis_size(block(index) + ".unary2.mlp.weight", 2, 0); }
  double radius() const { return parameters_.conv_radius * network_.cells.back(); }

  /// An instance norm over the stacked clouds, which has no tensors: a group for each channel.
  int norm(const std::string& name, int x, int64_t channels) {
    if (has_module(name)) return bias(name + ".bias", x);
    channels = std::clamp<int64_t>(channels, 1, most_channels);
    network_.tensors[name + ".weight"] = {{channels}, std::vector<float>(channels, 1)};
    network_.tensors[name + ".bias"] = {{channels}, std::vector<float>(channels, 0)};
    return group_norm(name, x, static_cast<int>(channels));
  }

  int kpconv(const std::string& name, const char* norm_name, int x, bool strided) {
    x = convolution({.name = name + ".KPConv",
                     .op = Op::convolution,
                     .inputs = {x},
                     .radius = radius(),
                     .extent = parameters_.kp_extent * network_.cells.back(),
                     .strided = strided,
                     .influence = parameters_.influence,
                     .aggregation = parameters_.aggregation,
                     .count_normalized = true});
    return norm(name + norm_name, x, axis_size(name + ".KPConv.weights", 3, 2));
  }

  int residual(const std::string& name, int x, bool strided) {
    const auto unary = [&](const std::string& part, int input) {
      return norm(part + ".batch_norm", linear(part + ".mlp", input), axis_size(part + ".mlp.weight", 2, 0));
    };
    return named(name,
                 bottleneck(name, x, strided ? radius() : 0, unary, [&](const std::string& part, int input) {
                   return kpconv(part, ".batch_norm_conv", input, strided);
                 }));
  }

  const Parameters& parameters_;
  Network& network_;
};

Parameters parameters_of(const std::filesystem::path& path, const ModelOptions& options) {
  require(options.groups == 0, "{} is a Predator checkpoint, which has no groups", path.string());
  if (!options.config.empty()) {
    require(options.cell == 0 && options.conv_radius == 0, "{} records the cell and the radius",
            options.config.string());
    return read_predator_config(options.config);
  }
  require(
      options.cell > 0,
      "{} is a Predator checkpoint, which does not record its cell; give its YAML file, or the cell, as with "
      "'kpconv import --config indoor.yaml' or '--cell 0.025' for 3DMatch",
      path.string());
  require(options.conv_radius >= 0, "the convolution radius cannot be {} cells", options.conv_radius);
  // All its published models have this extent.
  return {.first_subsampling_dl = options.cell,
          .conv_radius = options.conv_radius != 0 ? options.conv_radius : 2.5,
          .kp_extent = 2};
}

}  // namespace

bool is_predator(const Tensors& tensors) {
  return tensors.contains("bottle.weight") && tensors.contains("encoder_blocks.0.KPConv.weights");
}

Network import_predator(Tensors tensors, const std::filesystem::path& path, const ModelOptions& options) {
  const Parameters parameters = parameters_of(path, options);
  std::erase_if(tensors, [](const auto& entry) {
    return !entry.first.starts_with("encoder_blocks.") && !entry.first.starts_with("bottle.");
  });
  Network network{.info = {.task = Task::features}, .tensors = std::move(tensors)};
  Builder(parameters, network).build(path, options);
  return network;
}

}  // namespace kpconv
