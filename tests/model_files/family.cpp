/// The importers of deformable KPConv, KPConvD, KPConvX and GeoTransformer.

#include <algorithm>

#include "model_files/samples.hpp"
#include "net/graph/validation.hpp"
#include "net/import/checkpoint.hpp"
#include "net/import/geotransformer.hpp"
#include "net/import/kpconv_pytorch.hpp"
#include "net/import/kpnext.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

namespace fs = std::filesystem;

fs::path golden(const std::string& name) { return golden_file("networks/" + name); }
fs::path backbone_file() { return golden("geotransformer_backbone/snapshot.pth.tar"); }
Tensors tensors_of(const std::string& name) {
  return read_checkpoint(golden(name + "/checkpoints/current_chkp.tar"));
}
ModelOptions backbone_options() { return {.cell = 0.1, .groups = 2}; }

const Node& node_of(const Model& model, const std::string& name) {
  return network_of(model)->nodes.at(network_of(model)->find_node(name));
}

/// A worked example with pieces of its settings file replaced.
Model load_changed(const std::string& name, const std::map<std::string, std::string>& changes,
                   const ModelOptions& options = {}) {
  const TemporaryFolder folder;
  fs::create_directory_symlink(fs::absolute(golden(name) / "checkpoints"), folder / "checkpoints");
  const char* file = name.starts_with("kpconv") ? "parameters.json" : "parameters.txt";
  std::string text = read_file(golden(name) / file);
  for (const auto& [from, to] : changes) text = replaced(text, from, to);
  write_file(folder / file, text);
  return Model::load(folder.path(), options);
}

/// Spoils, in turn, each tensor whose name starts in one of these ways.
void check_tensors_are_named(const Tensors& good, std::initializer_list<const char*> starts,
                             const std::function<Network(Tensors)>& import) {
  const auto check = [&](const std::string& name, Tensors tensors) {
    CAPTURE(name);
    CHECK_THROWS_WITH(
        [&] {
          Network network = import(std::move(tensors));
          complete_network(network);
        }(),
        Catch::Matchers::Predicate<std::string>(
            [&](const std::string& text) { return text.find("'" + name + "'") != std::string::npos; }));
  };
  int spoiled = 0;
  for (const auto& entry : good) {
    const std::string& name = entry.first;
    if (name.ends_with("num_batches_tracked") || name.find("running_") != std::string::npos ||
        std::ranges::none_of(starts, [&](const char* start) { return name.starts_with(start); })) {
      continue;
    }
    ++spoiled;
    Tensors tensors = good;
    for (size_t axis = 0; axis < entry.second.shape.size(); ++axis) {
      std::vector<int64_t> shape = entry.second.shape;
      ++shape[axis];
      tensors[name] = sample_tensor(shape);
      check(name, tensors);
    }
    tensors.erase(name);
    check(name, tensors);
  }
  CHECK(spoiled >= 10);
  Tensors more = good;
  const std::string extra = *starts.begin() + std::string("gamma");
  more[extra] = sample_tensor({4});
  check(extra, more);
}

TEST_CASE("deformable: one such block widens its level's table") {
  const Model model = Model::load(golden("mixed"));
  const auto in_cells = [&](const char* name, double cell) { return node_of(model, name).radius / cell; };
  CHECK(in_cells("encoder_blocks.1.KPConv", 0.1) == Approx(2.4));
  CHECK(in_cells("encoder_blocks.2.KPConv.offset_conv", 0.1) == Approx(3.2));
  CHECK(in_cells("encoder_blocks.2.max_pool", 0.1) == Approx(3.2));
  CHECK(in_cells("encoder_blocks.3.KPConv", 0.2) == Approx(3.2));
  CHECK(in_cells("encoder_blocks.5.KPConv", 0.2) == Approx(2.4));
  CHECK(node_of(model, "encoder_blocks.4.KPConv").repulse_extent == 1.4);
  CHECK(node_of(model, "encoder_blocks.4.KPConv").fitting_power == 0.5);
  CHECK(node_of(model, "encoder_blocks.0.batch_norm.batch_norm").momentum == 0.5);
  check_error(ErrorCode::invalid_file, {"'encoder_blocks.2.KPConv.offset_conv.weights'", "modulated = 1"},
              [] {
                load_changed("mixed", {{"modulated = 0", "modulated = 1"}});
              });
  check_error(ErrorCode::invalid_file, {"does not set deform_radius"}, [] {
    load_changed("mixed", {{"deform_radius", "other"}});
  });
}

TEST_CASE("deformable: each missing, misshapen or extra tensor is named") {
  const Parameters parameters = read_parameters(golden("mixed/parameters.txt"));
  check_tensors_are_named(
      tensors_of("mixed"), {"encoder_blocks.2.KPConv.", "encoder_blocks.4.KPConv."},
      [&](Tensors tensors) { return import_kpconv_pytorch(parameters, std::move(tensors), "", {}); });
}

TEST_CASE("KPConvX: the model has the settings of parameters.json") {
  const Model model = Model::load(golden("kpconvx/checkpoints/current_chkp.tar"));
  const ModelInfo& info = model.info();
  CHECK(info.cell == 0.1);
  CHECK(info.input_radius == 2.1);
  CHECK(info.test_radius == 100);
  CHECK(info.neighbor_limits == std::vector{12, 16, 20});
  CHECK(info.classes.at(12).name == "class_12");
  CHECK(node_of(model, "decoder_layer_2.conv").extent == Approx(0.08 * 2.1 * 2.2));
  // Training standardised the colours, and not the height.
  REQUIRE(info.features.size() == 5);
  CHECK(info.features[3].name == "blue");
  CHECK(0.44921124 * info.features[3].scale + info.features[3].offset == Approx(0).margin(1e-9));
  CHECK(info.features[3].scale == Approx(1 / 0.19252081));
  CHECK(info.features[4].scale == 1);

  const ModelInfo other =
      load_changed("kpconvx", {{R"("chromatic_norm": true)", R"("chromatic_norm": false)"},
                               {R"("height_norm": false)", R"("height_norm": true)"},
                               {R"("in_radius": 2.1)", R"("in_radius": -15000)"},
                               {R"("in_sub_size": 0.1)", R"("in_sub_size": -1)"},
                               {R"("label_values": [)", R"("label_values": [40, -1,)"},
                               {R"("ignored_labels": [)", R"("ignored_labels": [-1, 0)"}})
          .info();
  CHECK(other.features[1].scale == 1);
  CHECK(other.features[4].offset == Approx(-1.39467324 / 1.014554043));
  CHECK(other.cell == 0.08);
  CHECK(other.input_radius == 4);
  CHECK(other.classes.front().code == 1);
  CHECK(other.classes.back().code == 40);

  const Model plain = load_changed("kpconvx", {{R"("inv_grp_norm": true)", R"("inv_grp_norm": false)"}});
  CHECK(std::ranges::count(network_of(plain)->nodes, Op::group_norm, &Node::op) == 0);
}

TEST_CASE("KPConvX: other settings are refused by name") {
  const auto check = [](const std::string& key, const std::string& value, ErrorCode code, const char* part) {
    check_error(code, {part}, [&] {
      load_changed("kpconvx", {{'"' + key + "\":", '"' + key + "\": " + value + ", \"old\":"}});
    });
  };
  using enum ErrorCode;
  check("grid_pool", "false", unsupported, "model.grid_pool = false");
  check("kp_aggregation", R"("sum")", unsupported, "model.kp_aggregation = sum");
  check("norm", R"("layer")", unsupported, "model.norm = layer");
  check("inv_act", R"("softmax")", unsupported, "model.inv_act = softmax");
  check("kp_mode", R"("kpinv")", unsupported, "model.kp_mode = kpinv");
  check("kp_influence", R"("mlp")", unsupported, "model.kp_influence = mlp");
  check("in_sub_mode", R"("fps")", unsupported, "model.in_sub_mode = fps");
  check("task", R"("normals_regression")", unsupported, "data.task = normals_regression");
  check("dim", "2", unsupported, "data.dim = 2");
  check("kp_sigma", R"("wide")", invalid_file, "model.kp_sigma");
  check("init_sub_size", "[]", invalid_file, "data.init_sub_size");
  check("layer_blocks", "[]", invalid_file, "model.layer_blocks");
  check("layer_blocks", "[2, [3], 1]", invalid_file, "model.layer_blocks");
  check("layer_blocks", "[2, 4, 1]", invalid_file, "'encoder_2.3.conv.kernel_points' is missing");
  check("decoder_layer", "false", invalid_file, "'decoder_layer_1.conv");
  check("kpx_upcut", "oops", invalid_file, "is not JSON");
  check("neighbor_limits", "[]", invalid_argument, "--neighbor-limits");
  check("name", R"("Mine")", invalid_argument, "--features");
  check_error(invalid_file, {"does not set model.radius_scaling"}, [] {
    load_changed("kpconvx", {{"radius_scaling", "other"}});
  });
  const Model given = load_changed("kpconvx", {{R"("neighbor_limits":)", R"("neighbor_limits": [], "old":)"}},
                                   {.neighbor_limits = {5, 6, 7}});
  CHECK(given.info().neighbor_limits == std::vector{5, 6, 7});
}

TEST_CASE("KPConvX: each missing, misshapen or extra tensor is named") {
  const KpnextParameters parameters = read_kpnext_parameters(golden("kpconvx/parameters.json"));
  check_tensors_are_named(
      tensors_of("kpconvx"),
      {"encoder_2.1.conv.", "stem.", "encoder_1.0.conv.", "encoder_1.1.mlp_downcut.", "head.1."},
      [&](Tensors tensors) { return import_kpnext(parameters, std::move(tensors), "", {}); });
}

TEST_CASE("GeoTransformer: the user gives the cell and the groups, and they must fit") {
  const auto check = [](const ModelOptions& options, const char* part) {
    check_error(ErrorCode::invalid_argument, {part}, [&] { Model::load(backbone_file(), options); });
  };
  check({}, "--cell 0.025 --groups 32");
  check({.cell = 0.1}, "--groups");
  check({.cell = 0.1, .groups = 3}, "3 groups do not divide");
  check({.cell = 0.025, .groups = 2}, "radius of about 0.25");
  check({.cell = 0.1, .groups = 2, .conv_radius = 4.25}, "--conv-radius");
  check({.neighbor_limits = {9}, .cell = 0.1, .groups = 2}, "needs 4 neighbour limits");
  const Model wide = Model::load(backbone_file(), {.cell = 0.06, .groups = 2, .conv_radius = 4.25});
  CHECK(node_of(wide, "encoder2_2.KPConv").radius == Approx(0.51));
  CHECK(wide.info().task == Task::features);
  for (const fs::path& other : {golden("rigid"), source_file("models/airborne.safetensors")}) {
    check_error(ErrorCode::invalid_argument, {"only a GeoTransformer"},
                [&] { Model::load(other, backbone_options()); });
  }
}

TEST_CASE("GeoTransformer: the tensors decide the stages, and the transformer is left out") {
  Tensors tensors = read_checkpoint(backbone_file());
  tensors["transformer.in_proj.weight"] = sample_tensor({4, 4});
  // As for ModelNet, whose decoder goes on to the input's level.
  for (const char* name : {"decoder2.norm.norm.weight", "decoder2.norm.norm.bias", "decoder1.mlp.bias"}) {
    tensors[std::string("backbone.") + name] = sample_tensor({16});
  }
  tensors["backbone.decoder1.mlp.weight"] = sample_tensor({16, 32});
  Network network = import_geotransformer(tensors, "", backbone_options());
  complete_network(network);
  CHECK(network.info.outputs == std::vector<std::string>{"decoder1", "decoder2", "decoder3", "encoder4_3"});
  CHECK(network.nodes[network.find_node("decoder2")].op == Op::leaky_relu);
  CHECK(network.shapes.back().level == 0);
}

TEST_CASE("GeoTransformer: each missing, misshapen or extra tensor is named") {
  check_tensors_are_named(
      read_checkpoint(backbone_file()),
      {"backbone.encoder2_1.", "backbone.encoder1_1.norm", "backbone.decoder"},
      [](Tensors tensors) { return import_geotransformer(std::move(tensors), "", backbone_options()); });
}

TEST_CASE("a TensorFlow snapshot is refused by name") {
  const TemporaryFolder folder;
  const auto check = [](const fs::path& path) {
    check_error(ErrorCode::unsupported, {"TensorFlow"}, [&] { Model::load(path); });
  };
  write_file(folder / "parameters.txt",
             "dataset = S3DIS\nnetwork_model = cloud_segmentation\nconvolution_mode = sum\n");
  check(folder.path());
  fs::remove(folder / "parameters.txt");
  fs::create_directory(folder / "snapshots");
  for (const char* name : {"snap-501.meta", "snap-501.index", "snap-501.data-00000-of-00001"}) {
    write_file(folder / "snapshots" / name, "some bytes");
    check(folder / "snapshots" / name);
  }
  check(folder.path());
  check(folder / "snapshots");
  check(folder / "snapshots/snap-501");
}

}  // namespace
}  // namespace kpconv::test
