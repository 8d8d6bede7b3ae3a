#include "net/import/kpconv_pytorch.hpp"

#include <set>

#include "core/fail.hpp"
#include "net/import/datasets.hpp"
#include "net/import/module_builder.hpp"

namespace kpconv {
namespace {

/// The levels whose convolution table has the wider radius: one deformable block widens it for all. The
/// decoder reuses the encoder's tables.
std::set<size_t> deformable_levels(const std::vector<Block>& architecture) {
  std::set<size_t> levels;
  size_t level = 0;
  for (const Block& block : architecture) {
    if (block.kind == Block::Kind::nearest_upsample) break;
    if (block.strided) {
      ++level;
    } else if (block.deformable) {
      levels.insert(level);
    }
  }
  return levels;
}

class Builder : ModuleBuilder {
 public:
  Builder(const Parameters& parameters, Network& network, const std::filesystem::path& path)
      : ModuleBuilder(network, "", parameters.l_relu),
        parameters_(parameters),
        network_(network),
        path_(path),
        deformable_levels_(deformable_levels(parameters.architecture)) {}

  void build() {
    // `num_classes` also counts ignored labels, so the head tells how many logits there are.
    network_.info.classes =
        parameters_.classes.empty()
            ? dataset_classes(parameters_.dataset, axis_size("head_softmax.mlp.weight", 2, 0))
            : parameters_.classes;
    // Open3D-ML's settings are not stored with a checkpoint, so they may be another's.
    if (parameters_.uncapped) {
      check_radius("encoder_blocks.0.KPConv", parameters_.first_subsampling_dl, parameters_.conv_radius,
                   path_, "give the YAML file that it was trained with");
    }
    network_.cells = {parameters_.first_subsampling_dl};
    int x = 0;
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
      if (after_upsampling) x = concat(name, x, skips[level_]);
      if (block.strided) skips.emplace(level_, x);
      x = add_block(block, name, x);
      after_upsampling = upsamples;
    }
    x = unary("head_softmax", activation("head_mlp", unary("head_mlp", x)));
    if (parameters_.activates_logits) activation("head_softmax", x);
    if (parameters_.uncapped) network_.info.neighbor_limits.assign(network_.cells.size(), max_neighbor_limit);
  }

 private:
  double cell() const { return network_.cells[level_]; }

  double radius(const Block& block) const {
    const bool wide = block.strided ? block.deformable : deformable_levels_.contains(level_);
    return cell() * (wide ? parameters_.deform_radius : parameters_.conv_radius);
  }

  int norm(const std::string& name, int x) {
    const std::string inner = name + ".batch_norm";
    if (has_module(inner)) return batch_norm(inner, x, parameters_.batch_norm_momentum);
    return add({.name = name, .op = Op::bias, .inputs = {x}}, {"bias"});
  }

  int unary(const std::string& name, int x) { return norm(name + ".batch_norm", linear(name + ".mlp", x)); }

  /// The graph takes 3 or 4 offsets for each kernel point, and only the settings say which is right.
  void check_offset_count(const std::string& name) const {
    const int64_t kernel_size = axis_size(name + ".weights", 3, 0);
    const int64_t offsets = axis_size(name + ".offset_conv.weights", 3, 2);
    if (kernel_size > 0 && offsets == (parameters_.modulated ? 3 : 4) * kernel_size) {
      fail(ErrorCode::invalid_file,
           "{}: tensor '{}.offset_conv.weights' gives {} offsets for the {} kernel points of '{}.weights', "
           "which does not fit modulated = {:d}",
           path_.string(), name, offsets, kernel_size, name, parameters_.modulated);
    }
  }

  int kpconv(const Block& block, const std::string& block_name, int x) {
    const std::string name = block_name + ".KPConv";
    Node node{.name = name,
              .op = Op::convolution,
              .inputs = {x},
              .radius = radius(block),
              .extent = cell() * parameters_.kp_extent,
              .strided = block.strided,
              .influence = parameters_.influence,
              .aggregation = parameters_.aggregation};
    if (block.deformable) {
      check_offset_count(name);
      Node offsets = node;
      offsets.name += ".offset_conv";
      node.op = Op::deformable_convolution;
      node.inputs.push_back(bias(name + ".offset_bias", convolution(offsets)));
      node.repulse_extent = parameters_.repulse_extent;
      node.fitting_power = parameters_.deform_fitting_power;
    }
    return convolution(node);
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
        x = activation(name, norm(name + ".batch_norm", kpconv(block, name, x)));
        break;
      case Block::Kind::resnetb:
        x = bottleneck(
            name, x, block.strided ? radius(block) : 0,
            [&](const std::string& part, int input) { return unary(part, input); },
            [&](const std::string& part, int input) {
              return norm(part + ".batch_norm_conv", kpconv(block, part, input));
            });
        break;
    }
    if (block.strided && ++level_ == network_.cells.size()) {
      network_.cells.push_back(2 * network_.cells.back());
    }
    return x;
  }

  const Parameters& parameters_;
  Network& network_;
  const std::filesystem::path& path_;
  std::set<size_t> deformable_levels_;
  size_t level_ = 0;
};

}  // namespace

Network import_kpconv_pytorch(const Parameters& parameters, Tensors tensors,
                              const std::filesystem::path& path, const ModelOptions& options) {
  const int count = parameters.in_features_dim;
  const std::vector<InputFeature> known =
      parameters.features.empty() ? dataset_features(parameters.dataset, count) : parameters.features;
  Network network{.info = {.task = parameters.task,
                           .input_radius = parameters.in_radius,
                           .features = features_or_placeholders(known, count, path, options)},
                  .tensors = std::move(tensors)};
  Builder(parameters, network, path).build();
  return network;
}

}  // namespace kpconv
