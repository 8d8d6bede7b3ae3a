#include "net/import/settings/settings_tree.hpp"

#include <algorithm>
#include <limits>

#include "core/fail.hpp"
#include "net/import/settings/python_config.hpp"
#include "net/import/settings/training_folder.hpp"
#include "net/import/settings/yaml.hpp"

namespace kpconv {
namespace {

bool within(const Json& value, int minimum, int maximum) {
  return value.is_number_integer() && value.get<double>() >= minimum && value.get<double>() <= maximum;
}

}  // namespace

SettingsTree::SettingsTree(const std::filesystem::path& path) : file_(path.string()) {
  const std::string text = read_settings_text(path);
  if (path.extension() == ".json") {
    JsonDocument parsed(text, file_);
    document_.root.swap(parsed.root);
  } else {
    read_yaml(path.extension() == ".py" ? pointcept_config_as_yaml(text, file_) : text, file_,
              document_.root);
  }
  if (!document_.root.is_object()) fail(ErrorCode::invalid_file, "{} has no sections of settings", file_);
}

void SettingsTree::add_defaults(const std::string& section, const std::string& yaml) {
  JsonDocument defaults;
  read_yaml(yaml, "the defaults", defaults.root);
  Json& own = document_.root[section];
  if (!own.is_object()) fail(ErrorCode::invalid_file, "{} has no section '{}'", file_, section);
  for (auto& [name, value] : defaults.root.get_ref<Json::object_t&>()) {
    if (!own.contains(name)) own[name].swap(value);
  }
}

const Json* SettingsTree::find(std::string_view key) const {
  const Json* value = &document_.root;
  for (size_t start = 0; start <= key.size();) {
    const size_t end = std::min(key.size(), key.find('.', start));
    const auto next = value->find(std::string(key.substr(start, end - start)));
    if (next == value->end() || next->is_null()) return nullptr;
    value = &*next;
    start = end + 1;
  }
  return value;
}

const Json& SettingsTree::at(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) fail(ErrorCode::invalid_file, "{} does not set {}", file_, key);
  return *value;
}

void SettingsTree::expect(bool condition, std::string_view key, std::string_view kind) const {
  if (!condition)
    fail(ErrorCode::invalid_file, "{} sets {} to {}; it must be {}", file_, key, shown(key), kind);
}

std::string SettingsTree::text(std::string_view key) const {
  expect(at(key).is_string(), key, "text");
  return at(key).get<std::string>();
}

bool SettingsTree::flag(std::string_view key) const {
  expect(at(key).is_boolean(), key, "true or false");
  return at(key).get<bool>();
}

double SettingsTree::number(std::string_view key) const {
  expect(at(key).is_number(), key, "a number");
  return at(key).get<double>();
}

double SettingsTree::positive(std::string_view key) const {
  expect(number(key) > 0, key, "positive");
  return number(key);
}

int SettingsTree::count(std::string_view key) const {
  expect(within(at(key), 1, max_count), key, fmt::format("a whole number from 1 to {}", max_count));
  return at(key).get<int>();
}

std::vector<int> SettingsTree::integers(std::string_view key, int minimum, int maximum) const {
  const Json& list = at(key);
  expect(list.is_array() && std::all_of(list.begin(), list.end(),
                                        [&](const Json& item) { return within(item, minimum, maximum); }),
         key, fmt::format("a list of whole numbers from {} to {}", minimum, maximum));
  return list.get<std::vector<int>>();
}

size_t SettingsTree::choice(std::string_view key, const std::vector<Json>& supported) const {
  const auto found = std::ranges::find(supported, at(key));
  if (found == supported.end())
    fail(ErrorCode::unsupported, "{} has {} = {}, which is not supported", file_, key, shown(key));
  return found - supported.begin();
}

std::vector<ClassInfo> SettingsTree::classes(std::string_view values, std::string_view ignored,
                                             std::string_view names) const {
  const auto labels = [&](std::string_view key) {
    constexpr int maximum = std::numeric_limits<int>::max();
    return find(key) != nullptr ? integers(key, -maximum, maximum) : std::vector<int>();
  };
  const std::vector<int> codes = labels(values);
  std::vector<int> left_out = labels(ignored);
  std::ranges::sort(left_out);
  const Json* list = find(names);
  const bool named = list != nullptr && list->is_array() && list->size() == codes.size();
  std::vector<ClassInfo> found;
  for (size_t i = 0; i < codes.size(); ++i) {
    if (std::ranges::binary_search(left_out, codes[i])) continue;
    found.push_back({codes[i], named && (*list)[i].is_string() ? (*list)[i].get<std::string>() : ""});
  }
  std::ranges::stable_sort(found, {}, &ClassInfo::code);
  return found;
}

std::string SettingsTree::shown(std::string_view key) const {
  return at(key).is_string() ? at(key).get<std::string>()
                             : at(key).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace kpconv
