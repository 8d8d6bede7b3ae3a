#include "net/import/kpconv_pytorch.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "net/import/checkpoint.hpp"
#include "net/import/datasets.hpp"
#include "net/import/parameters.hpp"
#include "net/import/training_folder.hpp"

namespace kpconv {
namespace {

constexpr double negative_slope = 0.1;
constexpr double norm_epsilon = 1e-5;
constexpr const char* logit_weights = "head_softmax.mlp.weight";

/// Adds the nodes of the architecture to a network that has its tensors. Nodes are named after PyTorch's
/// modules, and each method returns the index of its last node. Tensors are named here and not looked at:
/// `complete_network` reports those that are missing, misshapen or left over.
class GraphBuilder {
 public:
  GraphBuilder(const Parameters& parameters, Network& network) : parameters_(parameters), network_(network) {}

  void build() {
    network_.cells = {parameters_.first_subsampling_dl};
    int x = add({.name = "input", .op = Op::input});
    std::string group = parameters_.task == Task::classification ? "block_ops" : "encoder_blocks";
    int index = 0;
    bool after_upsampling = false;
    std::map<size_t, int> skips;
    for (const Block& block : parameters_.architecture) {
      const bool upsamples = block.kind == Block::Kind::nearest_upsample;
      if (upsamples && group == "encoder_blocks") {
        group = "decoder_blocks";
        index = 0;
      }
      const std::string name = fmt::format("{}.{}", group, index++);
      if (after_upsampling)
        x = add({.name = name + ".concat", .op = Op::concat, .inputs = {x, skips[level_]}});
      if (block.strided) skips.emplace(level_, x);
      x = add_block(block, name, x);
      after_upsampling = upsamples;
    }
    unary("head_softmax", activation("head_mlp", unary("head_mlp", x)));
  }

 private:
  int add(Node node) {
    network_.nodes.push_back(std::move(node));
    return static_cast<int>(network_.nodes.size()) - 1;
  }

  int add_layer(Node node, std::initializer_list<const char*> roles) {
    for (const char* role : roles) node.tensors[role] = node.name + "." + role;
    return add(std::move(node));
  }

  bool has_module(const std::string& name) const {
    const auto next = network_.tensors.lower_bound(name + ".");
    return next != network_.tensors.end() && next->first.starts_with(name + ".");
  }

  double cell() const { return network_.cells[level_]; }
  double radius() const { return cell() * parameters_.conv_radius; }

  int activation(const std::string& name, int x) {
    return add(
        {.name = name + ".act", .op = Op::leaky_relu, .inputs = {x}, .negative_slope = negative_slope});
  }

  int norm(const std::string& name, int x) {
    const std::string inner = name + ".batch_norm";
    if (!has_module(inner)) return add_layer({.name = name, .op = Op::bias, .inputs = {x}}, {"bias"});
    network_.tensors.erase(inner + ".num_batches_tracked");
    return add_layer({.name = inner, .op = Op::batch_norm, .inputs = {x}, .epsilon = norm_epsilon},
                     {"weight", "bias", "running_mean", "running_var"});
  }

  int unary(const std::string& name, int x) {
    return norm(name + ".batch_norm",
                add_layer({.name = name + ".mlp", .op = Op::linear, .inputs = {x}}, {"weight"}));
  }

  int convolution(const std::string& name, int x, bool strided) {
    return add_layer({.name = name + ".KPConv",
                      .op = Op::convolution,
                      .inputs = {x},
                      .radius = radius(),
                      .extent = cell() * parameters_.kp_extent,
                      .strided = strided,
                      .influence = parameters_.influence,
                      .aggregation = parameters_.aggregation},
                     {"weights", "kernel_points"});
  }

  int bottleneck(const std::string& name, int x, bool strided) {
    int main = x;
    if (has_module(name + ".unary1")) main = activation(name + ".unary1", unary(name + ".unary1", x));
    main = activation(name + ".KPConv", norm(name + ".batch_norm_conv", convolution(name, main, strided)));
    main = unary(name + ".unary2", main);
    int shortcut = x;
    if (strided) {
      shortcut = add({.name = name + ".max_pool", .op = Op::max_pool, .inputs = {x}, .radius = radius()});
    }
    if (has_module(name + ".unary_shortcut")) shortcut = unary(name + ".unary_shortcut", shortcut);
    return activation(name, add({.name = name + ".add", .op = Op::add, .inputs = {main, shortcut}}));
  }

  int add_block(const Block& block, const std::string& name, int x) {
    switch (block.kind) {
      case Block::Kind::unary:
        return activation(name, unary(name, x));
      case Block::Kind::global_average:
        return add({.name = name, .op = Op::global_average, .inputs = {x}});
      case Block::Kind::nearest_upsample:
        // One upsampling too many is left for complete_network to name.
        if (level_ > 0) --level_;
        return add({.name = name, .op = Op::upsample, .inputs = {x}});
      case Block::Kind::simple:
        x = activation(name, norm(name + ".batch_norm", convolution(name, x, block.strided)));
        break;
      case Block::Kind::resnetb:
        x = bottleneck(name, x, block.strided);
        break;
    }
    if (block.strided && ++level_ == network_.cells.size()) {
      network_.cells.push_back(2 * network_.cells.back());
    }
    return x;
  }

  const Parameters& parameters_;
  Network& network_;
  size_t level_ = 0;
};

/// Training under DataParallel puts "module." before every name.
std::map<std::string, Tensor> unwrap(std::map<std::string, Tensor> tensors) {
  constexpr std::string_view wrapper = "module.";
  const auto wrapped = [&](const auto& entry) { return entry.first.starts_with(wrapper); };
  if (!std::all_of(tensors.begin(), tensors.end(), wrapped)) return tensors;
  std::map<std::string, Tensor> unwrapped;
  for (auto& [name, tensor] : tensors) unwrapped[name.substr(wrapper.size())] = std::move(tensor);
  return unwrapped;
}

std::vector<InputFeature> choose_features(const Parameters& parameters, size_t named,
                                          const std::filesystem::path& path) {
  const int count = parameters.in_features_dim;
  std::vector<InputFeature> features = dataset_features(parameters.dataset, count);
  if (!features.empty()) return features;
  require(named == static_cast<size_t>(count),
          "{} reads {} input features, and its dataset '{}' does not tell which; name all {}, as with "
          "'kpconv import --features'",
          path.string(), count, parameters.dataset, count);
  return std::vector<InputFeature>(named, {"1"});
}

/// `num_classes` also counts ignored labels, so the head tells how many logits there are.
int logit_count(const Network& network) {
  const auto head = network.tensors.find(logit_weights);
  const bool usable =
      head != network.tensors.end() && head->second.shape.size() == 2 && !head->second.values.empty();
  return usable ? static_cast<int>(head->second.shape[0]) : 0;
}

}  // namespace

Network import_kpconv_pytorch(const std::filesystem::path& path, size_t named_features) {
  const TrainingFiles files = find_training_files(path);
  const Parameters parameters = read_parameters(files.parameters);
  if (files.checkpoint.empty()) {
    fail(ErrorCode::invalid_file, "{} has no checkpoints/current_chkp.tar and no checkpoints/chkp_NNNN.tar",
         path.string());
  }
  Network network;
  network.info.task = parameters.task;
  network.info.input_radius = parameters.in_radius;
  network.info.features = choose_features(parameters, named_features, path);
  network.tensors = unwrap(read_checkpoint(files.checkpoint, "model_state_dict"));
  network.info.classes = dataset_classes(parameters.dataset, logit_count(network));
  GraphBuilder(parameters, network).build();
  return network;
}

}  // namespace kpconv
