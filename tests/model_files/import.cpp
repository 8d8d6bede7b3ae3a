#include <algorithm>
#include <cmath>

#include "model_files/samples.hpp"
#include "net/import/settings/parameters.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

namespace fs = std::filesystem;

const Node& node_named(const Network& network, const std::string& name) {
  const auto found = std::find_if(network.nodes.begin(), network.nodes.end(),
                                  [&](const Node& node) { return node.name == name; });
  REQUIRE(found != network.nodes.end());
  return *found;
}

void check_refused(const TrainingFolder& training, ErrorCode code, std::initializer_list<std::string> parts) {
  check_error(code, parts, [&] { Model::load(training.write()); });
}

std::string feature_names(const ModelInfo& info) {
  std::string names;
  for (const InputFeature& feature : info.features) names += (names.empty() ? "" : " ") + feature.name;
  return names;
}

TEST_CASE("the graph has the settings of parameters.txt") {
  const Network network = imported(TrainingFolder());
  CHECK(network.cells == std::vector{0.25, 0.5});
  CHECK(network.info.input_radius == 2);
  CHECK(network.info.neighbor_limits.empty());
  const Node& strided = node_named(network, "encoder_blocks.1.KPConv");
  CHECK(strided.strided);
  CHECK(strided.radius == 0.625);
  CHECK(strided.extent == 0.375);
  CHECK(strided.influence == Influence::gaussian);
  CHECK(strided.aggregation == Aggregation::closest);
  CHECK(node_named(network, "encoder_blocks.1.max_pool").radius == 0.625);
  const Node& join = node_named(network, "decoder_blocks.1.concat");
  CHECK(network.nodes[join.inputs[0]].op == Op::upsample);
  CHECK(network.nodes[join.inputs[1]].name == "encoder_blocks.0.act");
}

TEST_CASE("a convolution may follow an upsampling") {
  TrainingFolder training;
  training.parameters["architecture"] = "simple resnetb_strided nearest_upsample simple";
  training.tensors.erase("decoder_blocks.1.mlp.weight");
  training.tensors["decoder_blocks.1.KPConv.weights"] = sample_tensor({2, 12, 5});
  training.tensors["decoder_blocks.1.KPConv.kernel_points"] = sample_tensor({2, 3});
  const Network network = imported(training);
  const Node& convolution = node_named(network, "decoder_blocks.1.KPConv");
  CHECK(convolution.radius == 0.625);
  CHECK(network.nodes[convolution.inputs[0]].op == Op::concat);
}

TEST_CASE("each missing, misshapen or non-finite tensor is named") {
  for (const auto& entry : TrainingFolder().tensors) {
    const std::string& name = entry.first;
    const std::string quoted = "'" + name + "'";
    TrainingFolder training;
    training.tensors[name].values.back() = NAN;
    check_refused(training, ErrorCode::invalid_file, {quoted, "not finite"});
    for (size_t axis = 0; axis <= entry.second.shape.size(); ++axis) {
      std::vector<int64_t> shape = entry.second.shape;
      if (axis == shape.size()) shape.push_back(0);
      ++shape[axis];
      training.tensors[name] = sample_tensor(shape);
      check_refused(training, ErrorCode::invalid_file, {quoted});
    }
    training.tensors.erase(name);
    check_refused(training, ErrorCode::invalid_file, {quoted, "missing"});
  }
}

TEST_CASE("an extra tensor is named") {
  TrainingFolder training;
  training.tensors["encoder_blocks.0.KPConv.offset_bias"] = sample_tensor({6});
  check_refused(training, ErrorCode::invalid_file, {"'encoder_blocks.0.KPConv.offset_bias'", "no layer"});
}

TEST_CASE("the class weights of the loss are not an extra tensor") {
  TrainingFolder training;
  training.tensors["criterion.weight"] = sample_tensor({3});
  CHECK(!imported(training).tensors.contains("criterion.weight"));
}

TEST_CASE("names from DataParallel and torch.compile are understood") {
  const std::string wrapper = GENERATE("module.", "_orig_mod.", "module._orig_mod.", "_orig_mod.module.");
  TrainingFolder training;
  Tensors wrapped;
  for (const auto& [name, tensor] : training.tensors) wrapped[wrapper + name] = tensor;
  training.tensors = wrapped;
  CHECK(imported(training).tensors.contains("head_mlp.mlp.weight"));
}

TEST_CASE("settings that are not supported or malformed are named") {
  const auto check = [](const std::string& key, const std::string& value, ErrorCode code, const char* part) {
    TrainingFolder training;
    training.parameters[key] = value;
    check_refused(training, code, {part});
  };
  check("architecture", "simple resnetb_invariant", ErrorCode::unsupported, "resnetb_invariant");
  check("architecture", "simple max_pool", ErrorCode::unsupported, "max_pool");
  check("KP_influence", "cubic", ErrorCode::unsupported, "KP_influence = cubic");
  check("aggregation_mode", "mean", ErrorCode::unsupported, "aggregation_mode = mean");
  check("in_points_dim", "2", ErrorCode::unsupported, "in_points_dim = 2");
  check("conv_radius", "", ErrorCode::invalid_file, "does not set conv_radius");
  check("conv_radius", "2.5\nconv_radius = 3", ErrorCode::invalid_file, "conv_radius to both");
  for (const char* value : {"2,5", "0", "-1", "nan", "inf", "1e999", "2.5 m"}) {
    check("KP_extent", value, ErrorCode::invalid_file, "KP_extent");
  }
  check("architecture", "simple resnetb_strided nearest_upsample unary nearest_upsample",
        ErrorCode::invalid_file, "'decoder_blocks.2' goes to level -1");
}

TEST_CASE("parameters.txt reads the same as editors save it") {
  const TrainingFolder training;
  const fs::path file = training.write() / "parameters.txt";
  Model::load(training.folder.path()).save(training.folder / "clean");
  const auto each = [&](char from, const std::string& to) {
    std::string text;
    for (const char c : training.parameters_text()) text += c == from ? to : std::string(1, c);
    return text;
  };
  for (const std::string& text : {"\xEF\xBB\xBF" + each('\n', "\r\n"), each('\n', "\r"), each(' ', " \t"),
                                  each('\n', "  # caf\xe9\n"), each('\n', "\n  ") + "conv_radius=2.5"}) {
    write_file(file, text);
    Model::load(training.folder.path()).save(training.folder / "other");
    CHECK(read_file(training.folder / "other") == read_file(training.folder / "clean"));
  }
  write_file(file, std::string("\xff\xfe"
                               "d\0a\0",
                               6));
  check_error(ErrorCode::invalid_file, {"UTF-16"}, [&] { Model::load(training.folder.path()); });
}

TEST_CASE("the parameters of forks are understood or refused by name") {
  const std::map<std::string, std::string> refusals = {{"S3DIS_2", "AKPConv, AKPConv_strided, RRKA, GLCA"},
                                                       {"ScannetSLAM_2", "dataset_task = registration"}};
  for (const auto& refusal : refusals) {
    const fs::path file = shared_file("data/parameters/" + refusal.first + ".txt");
    check_error(ErrorCode::unsupported, {refusal.second}, [&] { read_parameters(file); });
  }
  const std::map<std::string, double> deform_radii = {
      {"Kitti-360_1", 4}, {"NPM3D_2", 4}, {"S3DIS_1", 6}, {"ScannetSLAM_1", 6}, {"SemanticKitti_2", 6}};
  for (const auto& [name, radius] : deform_radii) {
    const Parameters parameters = read_parameters(shared_file("data/parameters/" + name + ".txt"));
    CHECK(parameters.deform_radius == radius);
    CHECK(std::ranges::count(parameters.architecture, true, &Block::deformable) == (radius == 4 ? 5 : 8));
  }
  const Parameters paris = read_parameters(shared_file("data/parameters/NPM3D_1.txt"));
  CHECK(paris.architecture.size() == 22);
  CHECK(paris.first_subsampling_dl == 0.06);
  const Parameters driving = read_parameters(shared_file("data/parameters/SemanticKitti_1.txt"));
  CHECK(driving.architecture.size() == 21);
  CHECK(driving.in_features_dim == 2);
}

TEST_CASE("the dataset implies features and class codes") {
  const auto check = [](const std::string& dataset, int features, const std::string& names, int first_code) {
    TrainingFolder training(features);
    training.parameters["dataset"] = dataset;
    const ModelInfo info = imported(training).info;
    CHECK(feature_names(info) == names);
    CHECK(info.classes.front().code == first_code);
    CHECK(info.classes.back().code == first_code + 2);
    CHECK(info.classes.front().name.empty());
  };
  check("S3DIS", 5, "1 red green blue z", 0);
  check("SensatUrban", 4, "1 red green blue", 0);
  check("NPM3D", 1, "1", 1);
  check("Toronto3D", 4, "1 red green blue", 1);
  check("SemanticKitti", 2, "1 z", 1);
  check("SemanticKitti", 3, "1 z intensity", 1);
  check("SemanticKitti", 5, "1 x y z intensity", 1);
  check("ModelNet40", 4, "1 nx ny nz", 0);
  check("Other", 1, "1", 0);
  TrainingFolder rooms(1, 13);
  rooms.parameters["dataset"] = "S3DIS";
  CHECK(imported(rooms).info.classes[12].name == "clutter");
  TrainingFolder driving(1, 19);
  driving.parameters["dataset"] = "SemanticKitti";
  const std::vector<ClassInfo> classes = imported(driving).info.classes;
  CHECK(std::array{classes[0].code, classes[8].code, classes[18].code} == std::array{10, 40, 81});
}

TEST_CASE("options supply what a folder lacks, and must fit") {
  const TrainingFolder training(2);
  const fs::path& folder = training.write();
  check_refused(training, ErrorCode::invalid_argument, {"2 input features", "--features"});
  const ModelOptions good{{9, 8}, {{7, "seven"}, {2}, {40}}, {{"1"}, {"intensity", 0.5, -1}}};
  const ModelInfo info = Model::load(folder, good).info();
  CHECK(info.neighbor_limits == std::vector{9, 8});
  CHECK(info.classes[0].name == "seven");
  CHECK(info.classes[2].code == 40);
  CHECK(info.features[1].offset == -1);
  const auto check = [&](const ModelOptions& options, const char* part) {
    check_error(ErrorCode::invalid_argument, {part}, [&] { Model::load(folder, options); });
  };
  check({{9}, {}, good.features}, "needs 2 neighbour limits");
  check({{9, 0}, {}, good.features}, "limit is 0");
  check({{}, {{1}, {2}}, good.features}, "needs 3 class codes");
  check({{}, {{1}, {2}, {2}}, good.features}, "code 2 appears twice");
  check({{}, {{1}, {2}, {-1}}, good.features}, "negative");
  check({{}, {}, {{"1"}, {"z", NAN}}}, "not finite");
}

TEST_CASE("the current checkpoint is taken, else the latest, or the one named") {
  TrainingFolder training;
  const fs::path checkpoints = training.write() / "checkpoints";
  const auto logits = [](const fs::path& path) { return Model::load(path).info().classes.size(); };
  write_file(checkpoints / "chkp_9950.tar", TrainingFolder(1, 4).checkpoint());
  write_file(checkpoints / "chkp_10000.tar", TrainingFolder(1, 5).checkpoint());
  write_file(checkpoints / "chkp_99999.tar.bak", "");
  CHECK(logits(training.folder.path()) == 3);
  CHECK(logits(checkpoints / "chkp_9950.tar") == 4);
  fs::remove(checkpoints / "current_chkp.tar");
  CHECK(logits(training.folder.path()) == 5);
  fs::rename(checkpoints / "chkp_9950.tar", training.folder / "best.tar");
  CHECK(logits(training.folder / "best.tar") == 4);
  fs::remove_all(checkpoints);
  check_error(ErrorCode::invalid_file, {"current_chkp.tar"}, [&] { logits(training.folder.path()); });
  fs::remove(training.folder / "parameters.txt");
  check_error(ErrorCode::invalid_file, {"parameters.txt"}, [&] { logits(training.folder / "best.tar"); });
}

}  // namespace
}  // namespace kpconv::test
