#include "net/file/model_file.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "model_files/samples.hpp"
#include "net/file/safetensors.hpp"
#include "net/graph/validation.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

namespace fs = std::filesystem;

Node& first(Network& network, Op op) {
  return *std::find_if(network.nodes.begin(), network.nodes.end(), [&](const Node& n) { return n.op == op; });
}

std::string safetensors_bytes(const std::string& header, const std::string& data) {
  return raw_bytes<uint64_t>({header.size()}) + header + data;
}

TEST_CASE("a model file keeps everything") {
  const TrainingFolder training;
  Network saved = imported(training);
  saved.info.neighbor_limits = {11, 12};
  saved.info.features = {{"Echo \"width\"", 1.0 / 3, -0.1}};
  saved.info.classes = {{6, "bâtiment"}, {2, ""}, {70000, "a\\b"}};
  first(saved, Op::convolution).count_normalized = true;
  first(saved, Op::max_pool).padding = Padding::ignored;
  write_model_file(saved, training.folder / "model");
  const Network read = read_model_file(training.folder / "model");

  const auto summary = [](const Network& network) {
    const ModelInfo& i = network.info;
    return std::tuple(network.cells, i.task, i.cell, i.input_radius, i.levels, i.neighbor_limits,
                      i.weight_count, i.features.at(0).name, i.features.at(0).scale, i.features.at(0).offset,
                      i.classes.at(0).name, i.classes.at(2).name, i.classes.at(2).code, network.nodes.size(),
                      network.tensors.size());
  };
  const auto settings = [](const Node& n) {
    return std::tie(n.name, n.op, n.inputs, n.tensors, n.radius, n.extent, n.strided, n.influence,
                    n.aggregation, n.count_normalized, n.padding, n.epsilon, n.negative_slope);
  };
  REQUIRE((summary(read) == summary(saved)));
  for (size_t i = 0; i < saved.nodes.size(); ++i)
    CHECK((settings(read.nodes[i]) == settings(saved.nodes[i])));
  for (const auto& [name, tensor] : training.tensors) {
    CHECK(read.tensors.at(name).shape == tensor.shape);
    CHECK(read.tensors.at(name).values == tensor.values);
  }
}

TEST_CASE("a classifier stays one in a model file") {
  const TemporaryFolder folder;
  Model::load(golden_file("networks/classifier")).save(folder / "model");
  const ModelInfo info = Model::load(folder / "model").info();
  CHECK(info.task == Task::classification);
  CHECK(info.classes.size() == 40);
}

TEST_CASE("a file of format version 1 opens") {
  // Written out, so that no change to the writer can hide a change to the format.
  const std::string description = R"({"task": "segmentation", "cells": [0.5, 1], "input_radius": 4,
    "neighbor_limits": [3, 4], "features": [{"name": "1", "scale": 1, "offset": 0}],
    "classes": [{"code": 2, "name": "ground"}, {"code": 6, "name": ""}], "graph": [
    {"name": "in", "op": "input", "inputs": [], "tensors": {}},
    {"name": "c", "op": "convolution", "inputs": ["in"], "tensors": {"weights": "w", "kernel_points": "k"},
     "radius": 1.25, "extent": 0.6, "strided": true, "influence": "constant", "aggregation": "sum",
     "count_normalized": false},
    {"name": "n", "op": "batch_norm", "inputs": ["c"], "epsilon": 1e-5,
     "tensors": {"weight": "v", "bias": "v", "running_mean": "v", "running_var": "v"}},
    {"name": "p", "op": "max_pool", "inputs": ["in"], "tensors": {}, "radius": 1.25, "padding": "zero"},
    {"name": "s", "op": "add", "inputs": ["n", "p"], "tensors": {}},
    {"name": "a", "op": "leaky_relu", "inputs": ["s"], "tensors": {}, "negative_slope": 0.1},
    {"name": "u", "op": "upsample", "inputs": ["a"], "tensors": {}},
    {"name": "l", "op": "linear", "inputs": ["u"], "tensors": {"weight": "m"}},
    {"name": "b", "op": "bias", "inputs": ["l"], "tensors": {"bias": "v"}},
    {"name": "j", "op": "concat", "inputs": ["b", "in"], "tensors": {}}]})";
  const TemporaryFolder folder;
  const Tensors tensors = {{"w", sample_tensor({1, 1, 1})},
                           {"k", sample_tensor({1, 3})},
                           {"v", sample_tensor({1})},
                           {"m", sample_tensor({1, 1})}};
  const auto load = [&](const std::string& text, const std::string& version = "1") {
    write_safetensors(folder / "m", tensors,
                      {{"kpconv.version", version}, {"kpconv.model", text}, {"note", "anything"}});
    return Model::load(folder / "m").info();
  };
  const ModelInfo info = load(description);
  CHECK(info.cell == 0.5);
  CHECK(info.weight_count == 6);
  CHECK(info.classes[0].name == "ground");

  SECTION("and what is newer is refused by name") {
    check_error(ErrorCode::unsupported, {"format version 2", "newer"}, [&] { load("", "2"); });
    const auto check = [&](const char* from, const char* to, const char* name) {
      check_error(ErrorCode::unsupported, {name, "newer"}, [&] { load(replaced(description, from, to)); });
    };
    check("batch_norm", "layer_norm", "'layer_norm'");
    check("constant", "cubic", "'cubic'");
    check(R"("strided")", R"("modulated": true, "strided")", "'modulated'");
    check(R"("task")", R"("votes": 3, "task")", "'votes'");
  }
  SECTION("and damage is named") {
    const auto check = [&](const char* from, const std::string& to, const char* part) {
      check_error(ErrorCode::invalid_file, {part}, [&] { load(replaced(description, from, to)); });
    };
    check(R"("extent": 0.6,)", "", "graph[1] has no 'extent'");
    check("1.25", R"("wide")", "graph[1].radius");
    check("[3, 4]", "[3, 4.5]", "neighbor_limits[1]");
    check("[3, 4]", "[3, 4294967300]", "neighbor_limits[1]");
    check("[0.5, 1]", "[[0.5], 1]", "cells[0]");
    check("[0.5, 1]", std::string(64, '[') + std::string(64, ']'), "more than 64 deep");
    check(R"(["c"])", R"(["j"])", "reads 'j'");
    check(R"("weights": "w")", R"("weights": "x")", "'x' is missing");
    check("]}", "", "kpconv.model is not JSON");
  }
}

TEST_CASE("cut and foreign files are not models") {
  const TrainingFolder training;
  const fs::path file = training.folder / "m.safetensors";
  const auto check = [&](const std::string& content, const char* part) {
    write_file(file, content);
    check_error(ErrorCode::invalid_file, {"m.safetensors", part}, [&] { Model::load(file); });
  };
  Model::load(training.write()).save(file);
  const std::string whole = read_file(file);
  for (size_t missing = 1; missing < whole.size() - 8; missing += 97) {
    check(whole.substr(0, whole.size() - missing), "cut short");
  }
  check(whole + "x", "damaged");
  check("", "not a model file");
  check("ply\nformat ascii 1.0\n", "not a model file");
  check(safetensors_bytes("{}", ""), "not a kpconv model");
  check(safetensors_bytes("{]", ""), "is not JSON");
  check(std::string(8, '\xff') + "{}", "header claims");
  check_error(ErrorCode::io, {"absent"}, [&] { Model::load(training.folder / "absent"); });
  check_error(ErrorCode::io, {"absent"},
              [&] { Model::load(training.write()).save(training.folder / "absent/m"); });
}

TEST_CASE("safetensors gives integers, and checks types, shapes and ranges") {
  const TemporaryFolder folder;
  const std::string header = R"({"a":{"dtype":"I32","shape":[2],"data_offsets":[0,8]},)"
                             R"("b":{"dtype":"F32","shape":[],"data_offsets":[8,12]}})";
  const auto open = [&](const std::string& text) {
    write_file(folder / "f", safetensors_bytes(text, raw_bytes<int32_t>({-1, 7}) + raw_bytes<float>({1.5})));
    return SafetensorsFile(folder / "f");
  };
  CHECK(open(header).integers("a").values == std::vector{-1, 7});
  CHECK(open(header).floats("b").values == std::vector{1.5f});
  check_error(ErrorCode::invalid_file, {"type I32"}, [&] { open(header).floats("a"); });
  check_error(ErrorCode::invalid_file, {"no tensor 'c'"}, [&] { open(header).floats("c"); });
  for (const char* shape : {"[3]", "[-2]", "[2.5]", "[4611686018427387906]", "[4294967296,4294967296]"}) {
    check_error(ErrorCode::invalid_file, {"8 bytes"},
                [&] { open(replaced(header, "[2]", shape)).integers("a"); });
  }
  check_error(ErrorCode::invalid_file, {"overlap"}, [&] { open(replaced(header, "[8,12]", "[4,12]")); });
  check_error(ErrorCode::invalid_file, {"byte range"}, [&] { open(replaced(header, "[8,12]", "[12,8]")); });
}

TEST_CASE("a network that could mislead the executor is refused") {
  const Network good = imported(TrainingFolder());
  const auto check = [&](const char* part, const std::function<void(Network&)>& spoil) {
    Network network = good;
    spoil(network);
    check_error(ErrorCode::invalid_argument, {part}, [&] { complete_network(network); });
  };
  check("0 nodes", [](Network& n) { n.nodes.clear(); });
  check("0 levels", [](Network& n) { n.cells.clear(); });
  check("cell of level 1", [](Network& n) { n.cells[1] = NAN; });
  check("no larger", [](Network& n) { n.cells[1] = n.cells[0]; });
  check("no node reaches level 2", [](Network& n) { n.cells.push_back(1); });
  check("goes to level 2", [](Network& n) { first(n, Op::convolution).strided = true; });
  check("input radius", [](Network& n) { n.info.input_radius = 0; });
  check("3 neighbour limits", [](Network& n) { n.info.neighbor_limits = {1, 2, 3}; });
  check("limit is 100000", [](Network& n) { n.info.neighbor_limits = {1, 100000}; });
  check("control character", [](Network& n) { n.info.classes[0].name = "\x1b[2J"; });
  check("2 classes", [](Network& n) { n.info.classes.pop_back(); });
  check("global average", [](Network& n) { n.info.task = Task::classification; });
  check("must be the input", [](Network& n) { n.nodes[3].op = Op::input; });
  check("two nodes", [](Network& n) { n.nodes[3].name = "input"; });
  check("not before it", [](Network& n) { n.nodes[3].inputs = {3}; });
  check("not before it", [](Network& n) { n.nodes[3].inputs = {-1}; });
  check("takes 2", [](Network& n) { first(n, Op::add).inputs.pop_back(); });
  check("different levels", [](Network& n) { first(n, Op::concat).inputs[0] -= 1; });
  check("nothing reads", [](Network& n) { first(n, Op::add).inputs[1] = first(n, Op::add).inputs[0]; });
  check("no tensor for 'weight'", [](Network& n) { first(n, Op::linear).tensors.clear(); });
  check("does not take", [](Network& n) { first(n, Op::add).tensors["bias"] = "head_mlp.mlp.weight"; });
  check("radius", [](Network& n) { first(n, Op::max_pool).radius = -1; });
  check("extent", [](Network& n) { first(n, Op::convolution).extent = 1e-50; });
  check("slope", [](Network& n) { first(n, Op::leaky_relu).negative_slope = 2; });
  check("epsilon", [](Network& n) { first(n, Op::batch_norm).epsilon = 0; });
  check("negative variance",
        [](Network& n) { n.tensors[first(n, Op::batch_norm).tensors["running_var"]].values[1] = -1; });
  check("29 values", [](Network& n) { n.tensors["head_mlp.mlp.weight"].values.pop_back(); });
}

}  // namespace
}  // namespace kpconv::test
