#include "net/import/settings/yaml.hpp"

#include <yaml-cpp/yaml.h>

#include <cmath>

#include "core/fail.hpp"

namespace kpconv {
namespace {

constexpr size_t max_bytes = 256 << 10;
/// Aliases let a short text stand for any number of values, or for a cycle.
constexpr int max_values = 100'000;
constexpr int deepest = 32;

void convert_scalar(const YAML::Node& node, Json& json) {
  const bool quoted = node.Tag() == "!";
  bool flag = false;
  int whole = 0;
  double number = 0;
  if (!quoted && YAML::convert<int>::decode(node, whole)) {
    json = whole;
  } else if (!quoted && YAML::convert<double>::decode(node, number) && std::isfinite(number)) {
    json = number;
  } else if (!quoted && YAML::convert<bool>::decode(node, flag)) {
    json = flag;
  } else {
    json = node.Scalar();
  }
}

void convert(const YAML::Node& node, std::string_view name, int depth, int& values, Json& json) {
  if (depth > deepest || ++values > max_values)
    fail(ErrorCode::invalid_file, "{} nests more than {} deep, or has more than {} values", name, deepest,
         max_values);
  json = nullptr;
  if (node.IsScalar()) {
    convert_scalar(node, json);
  } else if (node.IsSequence()) {
    json = Json::array();
    for (const YAML::Node& item : node) convert(item, name, depth + 1, values, json.emplace_back());
  } else if (node.IsMap()) {
    json = Json::object();
    for (const auto& entry : node) {
      // The parser does not merge, and the settings that would be lost have defaults.
      if (entry.first.Scalar() == "<<")
        fail(ErrorCode::unsupported, "{} merges mappings with '<<'; write their keys out", name);
      convert(entry.second, name, depth + 1, values, json[entry.first.Scalar()]);
    }
  }
}

}  // namespace

void read_yaml(const std::string& text, std::string_view name, Json& root) try {
  if (text.size() > max_bytes)
    fail(ErrorCode::invalid_file, "{} has {} bytes of settings, and may have {}", name, text.size(),
         max_bytes);
  int values = 0;
  convert(YAML::Load(text), name, 0, values, root);
} catch (const YAML::Exception& error) {
  fail(ErrorCode::invalid_file, "{} cannot be read: {}", name, error.what());
}

}  // namespace kpconv
