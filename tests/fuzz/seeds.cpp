/// Runs each fuzz target on sound files, which scripts/fuzz also starts from, and on their halves.

#include <zip.h>

#include <kpconv/cloud.hpp>

#include "fuzz/targets.hpp"
#include "model_files/samples.hpp"
#include "net/file/model_file.hpp"
#include "support/catch.hpp"
#include "train/training_checkpoint.hpp"

namespace kpconv::test {
namespace {

/// A seed's extension tells scripts/fuzz its target.
void check_seed(const std::string& target, const std::string& extension, const std::string& seed) {
  CAPTURE(target, extension);
  write_file(TemporaryFolder() / ("seed" + extension), seed);
  fuzz::Workbench bench;
  CHECK(fuzz::target_named(target)(bench, seed));
  CHECK_NOTHROW(fuzz::target_named(target)(bench, seed.substr(0, seed.size() / 2)));
}

std::string zipped(const std::map<std::string, std::string>& entries) {
  const TemporaryFolder folder;
  zip_t* const archive = zip_open((folder / "zip").c_str(), ZIP_CREATE, nullptr);
  for (const auto& [name, content] : entries)
    zip_file_add(archive, name.c_str(), zip_source_buffer(archive, content.data(), content.size(), 0), 0);
  REQUIRE(zip_close(archive) == 0);
  return read_file(folder / "zip");
}

/// Adds layers of two channels to a checkpoint.
struct Layers {
  explicit Layers(TrainingFolder& training) : tensors(training.tensors) { tensors.clear(); }

  void add(const std::string& module, std::initializer_list<const char*> roles,
           const std::vector<int64_t>& shape) {
    for (const char* role : roles) tensors[module + "." + role] = sample_tensor(shape);
  }
  void add_kernel(const std::string& module, const std::vector<int64_t>& weights) {
    add(module, {"weights"}, weights);
    add(module, {"kernel_points"}, {1, 3});
  }

  Tensors& tensors;
};

/// Every operator, with tensors named as the graph target wants them.
Network network_of_every_operator() {
  Network network{.info = {.task = Task::classification,
                           .input_radius = 4,
                           .neighbor_limits = {4, 3},
                           .features = {{"1"}, {"z"}},
                           .classes = {{1}, {2}}},
                  .cells = {0.5, 1}};
  const auto add = [&](Node node) {
    node.name = "n" + std::to_string(network.nodes.size());
    node.radius = node.extent = node.epsilon = 1;
    node.groups = 2;
    network.nodes.push_back(node);
    return static_cast<int>(network.nodes.size()) - 1;
  };
  const auto after = [&](Op op, int input, const Metadata& tensors = {}) {
    return add({.op = op, .inputs = {input}, .tensors = tensors});
  };
  const Metadata kernel{{"weights", "#2x2x2"}, {"kernel_points", "#2x3"}};
  const Metadata depthwise{{"weights", "#2x2"}, {"kernel_points", "#2x3"}};
  Metadata norm{{"weight", "#2"}, {"bias", "#2"}};
  int x = after(Op::group_norm, after(Op::convolution, add({}), kernel), norm);
  norm.insert({{"running_mean", "#2"}, {"running_var", "#2"}});
  const int skip = x = after(Op::leaky_relu, after(Op::batch_norm, x, norm));
  x = add({.op = Op::deformable_convolution,
           .inputs = {x, after(Op::linear, x, {{"weight", "#6x2"}})},
           .tensors = kernel});
  x = add({.op = Op::depthwise_convolution, .inputs = {x, skip}, .tensors = depthwise, .nearest = true});
  const int strided = add({.op = Op::convolution, .inputs = {x}, .tensors = kernel, .strided = true});
  const int pooled = add({.op = Op::add, .inputs = {after(Op::max_pool, x), after(Op::cell_pool, x)}});
  x = add({.op = Op::concat, .inputs = {after(Op::upsample, strided), after(Op::cell_upsample, pooled)}});
  after(Op::bias, after(Op::global_average, after(Op::linear, x, {{"weight", "#2x4"}})), {{"bias", "#2"}});
  return network;
}

TEST_CASE("the cloud targets pass on sound files") {
  fuzz::Workbench bench;
  const std::vector<double> xyz{0, 0, 0, 1.5, 2, 3, 1.75, 2, 3};
  Cloud cloud(View<const double>(xyz.data(), 3, 3));
  cloud.set_field("intensity", {1, 2, 3}, FieldType::uint16);
  for (const std::string target : {"las", "ply", "pcd", "text"}) {
    const std::string extension = target == "text" ? ".csv" : "." + target;
    cloud.write(bench.context, bench / ("cloud" + extension));
    // A file's size decides what is done with it.
    for (size_t padding = 0; padding < 4; ++padding)
      check_seed(target, extension, bench.get("cloud" + extension) + std::string(padding, '\n'));
  }
}

TEST_CASE("the pickle target passes on sound checkpoints") {
  TrainingFolder backbone;
  Layers layers(backbone);
  layers.add_kernel("backbone.encoder1_1.KPConv", {1, 1, 2});
  layers.add("backbone.encoder1_1", {"KPConv.bias", "norm.norm.weight", "norm.norm.bias"}, {2});
  check_seed("pickle", ".tar", backbone.checkpoint());

  CheckpointWriter writer;
  const std::vector<float> values(100, 1);
  writer.add_tensor("t", writer.add_storage("FloatStorage", values), 0, {2, 3}, {3, 1});
  check_seed(
      "pickle", ".tar",
      zipped({{"a/data.pkl", "\x80\x02}(" + pickled_text("model") + "}(" + writer.pickled_tensors + "uu."},
              {"a/byteorder", "little"},
              {"a/data/0", raw_bytes(values)}}));
}

TEST_CASE("the graph and safetensors targets pass on sound models") {
  const TemporaryFolder folder;
  check_seed("graph", ".graph", description_of(network_of_every_operator()));

  TrainingState state{
      .network = {.info = {.input_radius = 1, .neighbor_limits = {3}, .features = {{"1"}}, .classes = {{2}}},
                  .cells = {0.5},
                  .nodes = {{"in"}, {"out", Op::linear, {0}, {{"weight", "#1x1"}}}},
                  .tensors = {{"#1x1", sample_tensor({1, 1})}}},
      .job = {{"seed", "1"}},
      .best_step = 1,
      .log = {{1, 2, 3, 4, 5, {0.5, 0.5}}}};
  state.optimizer = state.best = state.network.tensors;
  check_seed("graph", ".graph", description_of(state.network));
  write_training_checkpoint(state, folder / "checkpoint");
  CHECK(read_training_checkpoint(folder / "checkpoint", state.job).log.size() == 1);
  check_seed("safetensors", ".safetensors", read_file(folder / "checkpoint"));
  write_model_file(imported(TrainingFolder()), folder / "model");
  check_seed("safetensors", ".safetensors", read_file(folder / "model"));
}

TEST_CASE("the parameters target passes on sound training folders") {
  TrainingFolder training;
  training.parameters.insert({{"deform_radius", "5"}, {"modulated", "0"}, {"repulse_extent", "1.2"}});
  check_seed("parameters", ".folder", training.parameters_text() + training.checkpoint());
  const std::string yaml = R"(model:
  name: KPFCNN
  architecture: [simple, resnetb_strided, nearest_upsample, "unary"]
  in_features_dim: 1
  first_subsampling_dl: &cell 0.1
  lbl_values: [0, 1, 2, 3]
  t_normalize: {method: linear, feat_scale: 255, recentering: [0, 1]}
dataset:
  name: S3DIS
)";
  TrainingFolder open3d;
  Tensor& kernel = open3d.tensors.at("encoder_blocks.0.KPConv.kernel_points");
  std::ranges::fill(kernel.values, 0.095F);
  check_seed("parameters", ".folder", yaml + open3d.checkpoint());

  Layers layers(training);
  layers.add_kernel("stem.conv", {1, 1, 1, 2});
  layers.add_kernel("encoder_1.0.conv", {1, 2});
  for (const std::string norm : {"stem.norm", "encoder_1.0.conv_norm", "encoder_1.0.up_mlp.1",
                                 "encoder_1.0.down_mlp.1", "head.0.norm"})
    layers.add(norm + ".norm.batch_norm", {"weight", "bias", "running_mean", "running_var"}, {2});
  for (const char* linear : {"encoder_1.0.up_mlp.0", "encoder_1.0.down_mlp.0", "head.0.mlp", "head.1"})
    layers.add(linear, {"weight"}, {2, 2});
  layers.add("head.1", {"bias"}, {2});
  const std::string settings = R"({
    "data": {"name": "S3DIS", "task": "cloud_segmentation", "dim": 3, "init_sub_size": 0.1,
             "label_values": [0, 1, 2], "ignored_labels": [0], "label_names": ["a", "b", "c"]},
    "train": {"in_radius": 2}, "augment_train": {"chromatic_norm": true, "height_norm": true},
    "model": {"kp_mode": "kpconvx", "inv_act": "sigmoid", "grid_pool": true, "share_kp": true, "norm": "batch",
              "kp_aggregation": "nearest", "in_sub_mode": "grid", "shell_sizes": [1], "kp_influence": "linear",
              "input_channels": 1, "in_sub_size": 0.1, "radius_scaling": 2.2, "kp_sigma": 2, "layer_blocks": [1],
              "neighbor_limits": [4], "inv_grp_norm": true, "kpx_upcut": true, "decoder_layer": true,
              "bn_momentum": 0.1}})";
  check_seed("parameters", ".folder", settings + training.checkpoint());
  const std::string python = R"(model=dict(backbone=dict(type='kpconvx_base', input_channels=1,  # one
    shell_sizes=(1,), layer_blocks=[1], channel_scaling=np.sqrt(2)))
data = dict(names=["a", 'b'])
)";
  check_seed("parameters", ".folder", python + training.checkpoint());
}

}  // namespace
}  // namespace kpconv::test
