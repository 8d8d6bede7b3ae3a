#include "net/import/geotransformer.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "net/import/datasets.hpp"
#include "net/import/module_builder.hpp"

namespace kpconv {
namespace {

constexpr const char* prefix = "backbone.";

// In cells.
constexpr double usual_radius = 2.5;
constexpr double extent = 2;

class Builder : ModuleBuilder {
 public:
  Builder(Network& network, const std::filesystem::path& path, const ModelOptions& options)
      : ModuleBuilder(network, prefix),
        network_(network),
        path_(path),
        options_(options),
        conv_radius_(options.conv_radius != 0 ? options.conv_radius : usual_radius) {}

  void build() {
    check_radius("encoder1_1.KPConv", options_.cell, conv_radius_, path_, "check --cell and --conv-radius");
    const int count = static_cast<int>(std::max<int64_t>(axis_size("encoder1_1.KPConv.weights", 3, 1), 1));
    network_.info.features = features_or_placeholders(dataset_features("", count), count, path_, options_);
    network_.cells = {options_.cell};

    int x = named("encoder1_1",
                  activation("encoder1_1", norm("encoder1_1.norm", kpconv("encoder1_1", 0, false))));
    std::vector<int> skips;
    for (int stage = 1;; ++stage) {
      for (int block = 2; has_module(encoder(stage, block)); ++block)
        x = residual(encoder(stage, block), x, false);
      if (!has_module(encoder(stage + 1, 1))) break;
      skips.push_back(x);
      x = residual(encoder(stage + 1, 1), x, true);
      network_.cells.push_back(2 * network_.cells.back());
    }

    std::vector<std::string>& outputs = network_.info.outputs;
    outputs = {network_.nodes[x].name};
    for (int stage = static_cast<int>(skips.size()); stage >= 1 && has_module(decoder(stage)); --stage) {
      const std::string name = decoder(stage);
      x = concat(name, add({.name = name + ".upsample", .op = Op::upsample, .inputs = {x}}),
                 skips[stage - 1]);
      x = named(name, has_module(decoder(stage - 1)) ? activation(name, unary(name, x)) : mlp(name, x));
      outputs.insert(outputs.begin(), name);
    }
  }

 private:
  static std::string encoder(int stage, int block) { return fmt::format("encoder{}_{}", stage, block); }
  static std::string decoder(int stage) { return fmt::format("decoder{}", stage); }

  double radius() const { return conv_radius_ * network_.cells.back(); }

  int norm(const std::string& name, int x) {
    const int64_t channels = axis_size(name + ".norm.weight", 1, 0);
    require(channels % options_.groups == 0 || channels != axis_size(name + ".norm.bias", 1, 0),
            "{} groups do not divide the {} channels of tensor '{}{}.norm.weight'", options_.groups, channels,
            prefix, name);
    return group_norm(name + ".norm", x, options_.groups);
  }

  int mlp(const std::string& name, int x) { return bias(name + ".mlp.bias", linear(name + ".mlp", x)); }
  int unary(const std::string& name, int x) { return norm(name + ".norm", mlp(name, x)); }

  int kpconv(const std::string& name, int x, bool strided) {
    return bias(name + ".KPConv.bias", convolution({.name = name + ".KPConv",
                                                    .op = Op::convolution,
                                                    .inputs = {x},
                                                    .radius = radius(),
                                                    .extent = extent * network_.cells.back(),
                                                    .strided = strided,
                                                    .count_normalized = true}));
  }

  int residual(const std::string& name, int x, bool strided) {
    return named(name, bottleneck(
                           name, x, strided ? radius() : 0,
                           [&](const std::string& part, int input) { return unary(part, input); },
                           [&](const std::string& part, int input) {
                             return norm(part + ".norm_conv", kpconv(part, input, strided));
                           }));
  }

  Network& network_;
  const std::filesystem::path& path_;
  const ModelOptions& options_;
  double conv_radius_;
};

}  // namespace

bool has_geotransformer_backbone(const Tensors& tensors) {
  const std::string start = std::string(prefix) + "encoder1_";
  return std::ranges::any_of(tensors, [&](const auto& entry) { return entry.first.starts_with(start); });
}

Network import_geotransformer(Tensors tensors, const std::filesystem::path& path,
                              const ModelOptions& options) {
  require(options.config.empty(),
          "{} is a GeoTransformer checkpoint, whose config.py cannot be read without running it",
          path.string());
  require(options.cell > 0 && options.groups > 0,
          "{} is a GeoTransformer checkpoint, which records neither its cell nor its groups; give both, as "
          "with 'kpconv import --cell 0.025 --groups 32 --neighbor-limits 38,36,36,38' for 3DMatch",
          path.string());
  require(options.conv_radius >= 0, "the convolution radius cannot be {} cells", options.conv_radius);
  std::erase_if(tensors, [](const auto& entry) { return !entry.first.starts_with(prefix); });
  Network network{.info = {.task = Task::features}, .tensors = std::move(tensors)};
  Builder(network, path, options).build();
  return network;
}

}  // namespace kpconv
