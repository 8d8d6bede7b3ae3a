#include "net/file/model_file.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <set>
#include <string_view>

#include "core/fail.hpp"
#include "core/random.hpp"
#include "net/file/json.hpp"
#include "net/file/safetensors.hpp"
#include "net/graph/validation.hpp"

namespace kpconv {
namespace {

constexpr const char* version_key = "kpconv.version";
constexpr const char* model_key = "kpconv.model";
constexpr const char* format_version = "1";
constexpr std::string_view appendix_prefix = "kpconv.training/";

// The names in the file. They never change, whatever the enumerators are called.
template <class Enum, size_t count>
using Names = std::array<std::pair<Enum, std::string_view>, count>;

Names<Op, 16> names_of(Op) {
  return {{{Op::input, "input"},
           {Op::convolution, "convolution"},
           {Op::deformable_convolution, "deformable_convolution"},
           {Op::depthwise_convolution, "depthwise_convolution"},
           {Op::linear, "linear"},
           {Op::batch_norm, "batch_norm"},
           {Op::group_norm, "group_norm"},
           {Op::bias, "bias"},
           {Op::leaky_relu, "leaky_relu"},
           {Op::add, "add"},
           {Op::concat, "concat"},
           {Op::max_pool, "max_pool"},
           {Op::cell_pool, "cell_pool"},
           {Op::upsample, "upsample"},
           {Op::cell_upsample, "cell_upsample"},
           {Op::global_average, "global_average"}}};
}
Names<Influence, 3> names_of(Influence) {
  return {
      {{Influence::linear, "linear"}, {Influence::gaussian, "gaussian"}, {Influence::constant, "constant"}}};
}
Names<Aggregation, 2> names_of(Aggregation) {
  return {{{Aggregation::sum, "sum"}, {Aggregation::closest, "closest"}}};
}
Names<Padding, 2> names_of(Padding) { return {{{Padding::zero, "zero"}, {Padding::ignored, "ignored"}}}; }
Names<Task, 3> names_of(Task) {
  return {{{Task::segmentation, "segmentation"},
           {Task::classification, "classification"},
           {Task::features, "features"}}};
}

/// A node as the file has it, with its inputs by name.
struct StoredNode : Node {
  std::vector<std::string> input_names;
};

struct StoredModel : ModelInfo {
  std::vector<double> cells;
  std::vector<StoredNode> graph;
};

/// A key that may be absent. It is not written where it has this value, so that versions from before the key
/// still open the file.
template <class T>
struct Optional {
  T& value;
  T absent;
};

template <class T>
Optional<T> optional(T& value, T absent = {}) {
  return {value, std::move(absent)};
}

template <class T>
concept MayBeAbsent = requires(T member) {
  member.absent;
};

// One list of each object's keys serves both reading and writing.

template <class Visit>
void for_each_key(InputFeature& feature, Visit&& visit) {
  visit("name", feature.name);
  visit("scale", feature.scale);
  visit("offset", feature.offset);
  visit("range", optional(feature.range));
}

template <class Visit>
void for_each_key(ClassInfo& entry, Visit&& visit) {
  visit("code", entry.code);
  visit("name", entry.name);
}

template <class Visit>
void for_each_key(StoredNode& node, Visit&& visit) {
  visit("name", node.name);
  visit("op", node.op);
  visit("inputs", node.input_names);
  visit("tensors", node.tensors);
  if (reads_neighbors(node.op)) {
    visit("nearest", optional(node.nearest));
    if (!node.nearest) visit("radius", node.radius);
  }
  if (is_convolution(node.op)) {
    visit("extent", node.extent);
    visit("strided", node.strided);
    visit("influence", node.influence);
  }
  if (node.op == Op::convolution) {
    visit("aggregation", node.aggregation);
    visit("count_normalized", node.count_normalized);
  } else if (node.op == Op::deformable_convolution) {
    visit("aggregation", node.aggregation);
    visit("repulse_extent", node.repulse_extent);
    visit("fitting_power", node.fitting_power);
  } else if (node.op == Op::max_pool) {
    visit("padding", node.padding);
  } else if (node.op == Op::batch_norm) {
    visit("epsilon", node.epsilon);
    visit("momentum", optional(node.momentum, Node().momentum));
  } else if (node.op == Op::group_norm) {
    visit("groups", node.groups);
    visit("epsilon", node.epsilon);
  } else if (node.op == Op::leaky_relu) {
    visit("negative_slope", node.negative_slope);
  }
}

template <class Visit>
void for_each_key(StoredModel& model, Visit&& visit) {
  visit("graph", model.graph);
  visit("task", model.task);
  visit("cells", model.cells);
  visit("input_radius", model.input_radius);
  visit("test_radius", optional(model.test_radius));
  visit("neighbor_limits", model.neighbor_limits);
  visit("features", model.features);
  visit("classes", model.classes);
  visit("outputs", optional(model.outputs));
}

template <class T>
concept Plain = std::is_arithmetic_v<T> || std::is_same_v<T, std::string> || std::is_same_v<T, Metadata>;

template <class T>
concept List = requires(T list) {
  list.emplace_back();
};

template <class T>
void encode(T& value, Json& json) {
  if constexpr (std::is_same_v<T, Metadata>) {
    json = Json::object();
    for (const auto& [key, text] : value) json[key] = text;
  } else if constexpr (Plain<T>) {
    json = value;
  } else if constexpr (std::is_enum_v<T>) {
    for (const auto& [known, name] : names_of(value)) {
      if (known == value) json = name;
    }
  } else if constexpr (List<T>) {
    json = Json::array();
    for (auto& item : value) encode(item, json.emplace_back());
  } else {
    json = Json::object();
    for_each_key(value, [&](const char* key, auto&& member) {
      if constexpr (!MayBeAbsent<decltype(member)>) {
        encode(member, json[key]);
      } else if (member.value != member.absent) {
        encode(member.value, json[key]);
      }
    });
  }
}

/// What is not known may change the result, so it is never skipped.
[[noreturn]] void refuse_unknown(const std::string& where, std::string_view what) {
  fail(ErrorCode::unsupported, "{} {}, which kpconv {} does not know; a newer version may", where, what,
       version());
}

/// `where` says which file and which part of it, for messages.
template <class T>
void decode(const Json& json, T& value, const std::string& where) {
  const auto expect = [&](bool condition, const char* kind) {
    if (!condition) fail(ErrorCode::invalid_file, "{} is not {}", where, kind);
  };
  if constexpr (std::is_same_v<T, int>) {
    expect(json.is_number_integer() && std::abs(json.get<double>()) <= std::numeric_limits<int>::max(),
           "a 32-bit integer");
    json.get_to(value);
  } else if constexpr (Plain<T>) {
    try {
      json.get_to(value);
    } catch (const Json::type_error& error) {
      fail(ErrorCode::invalid_file, "{} has the wrong type: {}", where, error.what());
    }
  } else if constexpr (std::is_enum_v<T>) {
    std::string name;
    decode(json, name, where);
    const auto names = names_of(value);
    const auto found =
        std::find_if(names.begin(), names.end(), [&](const auto& known) { return known.second == name; });
    if (found == names.end()) refuse_unknown(where, fmt::format("is '{}'", name));
    value = found->first;
  } else if constexpr (List<T>) {
    expect(json.is_array(), "a list");
    for (size_t i = 0; i < json.size(); ++i) {
      decode(json[i], value.emplace_back(), fmt::format("{}[{}]", where, i));
    }
  } else {
    expect(json.is_object(), "an object");
    std::set<std::string_view> known;
    for_each_key(value, [&](const char* key, auto&& member) {
      if constexpr (!MayBeAbsent<decltype(member)>) {
        if (!json.contains(key)) fail(ErrorCode::invalid_file, "{} has no '{}'", where, key);
        decode(json[key], member, where + "." + key);
      } else if (json.contains(key)) {
        decode(json[key], member.value, where + "." + key);
      }
      known.insert(key);
    });
    for (const auto& item : json.items()) {
      if (!known.contains(item.key())) refuse_unknown(where, fmt::format("has the setting '{}'", item.key()));
    }
  }
}

StoredModel read_description(const Metadata& metadata, const std::string& file) {
  if (!metadata.contains(version_key)) {
    fail(ErrorCode::invalid_file, "{} is a safetensors file, but not a kpconv model", file);
  }
  if (metadata.at(version_key) != format_version) {
    refuse_unknown(file, "has format version " + metadata.at(version_key));
  }
  const std::string_view text = metadata.contains(model_key) ? metadata.at(model_key) : std::string_view();
  const std::string where = file + ": " + model_key;
  StoredModel model;
  decode(JsonDocument(text, where).root, model, where);
  return model;
}

std::string describe(const Network& network, Json::error_handler_t not_utf8) {
  StoredModel model{network.info, network.cells, {}};
  for (const Node& node : network.nodes) {
    StoredNode& stored = model.graph.emplace_back(StoredNode{node, {}});
    for (const int input : node.inputs) stored.input_names.push_back(network.nodes[input].name);
  }
  JsonDocument document;
  encode(model, document.root);
  return document.root.dump(-1, ' ', false, not_utf8);
}

}  // namespace

Network read_model_file(const std::filesystem::path& path, Appendix* appendix) {
  const SafetensorsFile file(path);
  StoredModel model = read_description(file.metadata(), path.string());
  Network network{.info = static_cast<const ModelInfo&>(model), .cells = model.cells};
  std::map<std::string, int> index_of;
  for (StoredNode& node : model.graph) {
    for (const std::string& input : node.input_names) {
      if (!index_of.contains(input)) {
        fail(ErrorCode::invalid_file, "{}: node '{}' reads '{}', which is not a node before it",
             path.string(), node.name, input);
      }
      node.inputs.push_back(index_of[input]);
    }
    index_of[node.name] = static_cast<int>(network.nodes.size());
    network.nodes.push_back(static_cast<const Node&>(node));
  }
  for (const std::string& name : file.names()) {
    if (!name.starts_with(appendix_prefix)) {
      network.tensors[name] = file.floats(name);
    } else if (appendix != nullptr) {
      appendix->tensors[name.substr(appendix_prefix.size())] = file.floats(name);
    }
  }
  for (const auto& [key, value] : file.metadata()) {
    if (appendix != nullptr && key.starts_with(appendix_prefix))
      appendix->metadata[key.substr(appendix_prefix.size())] = value;
  }
  return completed(std::move(network), path);
}

Network completed(Network network, const std::filesystem::path& path) {
  try {
    complete_network(network);
  } catch (const Error& error) {
    fail(ErrorCode::invalid_file, "{}: {}", path.string(), error.what());
  }
  return network;
}

std::string description_of(const Network& network) {
  return describe(network, Json::error_handler_t::replace);
}

uint64_t weights_digest(const Network& network) {
  uint64_t sum = 0;
  for (const auto& [name, tensor] : network.tensors) {
    for (const float value : tensor.values) sum = Random(sum + std::bit_cast<uint32_t>(value)).next();
  }
  return sum;
}

void write_model_file(const Network& network, const std::filesystem::path& path, const Appendix& appendix) {
  std::map<std::string, Tensor> tensors = network.tensors;
  for (const auto& [name, tensor] : appendix.tensors) tensors[std::string(appendix_prefix) + name] = tensor;
  try {
    Metadata metadata{{version_key, format_version},
                      {model_key, describe(network, Json::error_handler_t::strict)}};
    for (const auto& [key, value] : appendix.metadata) metadata[std::string(appendix_prefix) + key] = value;
    write_safetensors(path, tensors, metadata);
  } catch (const Json::type_error&) {
    fail(ErrorCode::invalid_argument, "cannot write {}: a name in the model is not UTF-8 text",
         path.string());
  }
}

}  // namespace kpconv
