#include "net/import/parameters.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <set>
#include <string_view>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "core/system.hpp"

namespace kpconv {
namespace {

constexpr uint64_t largest_file = uint64_t{4} << 20;
constexpr std::string_view blanks = " \t";

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(blanks)));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// The pieces between separators, without empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const size_t length = std::min(text.size(), text.find_first_of(separators));
    if (length > 0) pieces.push_back(text.substr(0, length));
    text.remove_prefix(std::min(text.size(), length + 1));
  }
  return pieces;
}

template <class T>
using Choices = std::map<std::string_view, T>;

class Settings {
 public:
  explicit Settings(const std::filesystem::path& path) : file_(path.string()) {
    const InputFile input(path);
    const std::vector<std::byte> bytes = input.read(0, std::min(input.size(), largest_file));
    std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    if (input.size() > largest_file || text.find('\0') != std::string_view::npos) {
      fail(ErrorCode::invalid_file, "{} is not a text file of settings; if it is UTF-16, save it as UTF-8",
           file_);
    }
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    for (std::string_view line : split(text, "\r\n")) {
      line = line.substr(0, line.find('#'));
      const size_t equals = line.find('=');
      if (equals == std::string_view::npos) continue;
      values_[std::string(trim(line.substr(0, equals)))].emplace(trim(line.substr(equals + 1)));
    }
  }

  const std::string& file() const { return file_; }

  /// Empty if the key is absent.
  std::string_view optional(const std::string& key) const {
    const auto found = values_.find(key);
    if (found == values_.end()) return {};
    const std::set<std::string>& values = found->second;
    if (values.size() > 1) {
      fail(ErrorCode::invalid_file, "{} sets {} to both '{}' and '{}'", file_, key, *values.begin(),
           *values.rbegin());
    }
    return *values.begin();
  }

  std::string_view text(const std::string& key) const {
    const std::string_view value = optional(key);
    if (value.empty()) fail(ErrorCode::invalid_file, "{} does not set {}", file_, key);
    return value;
  }

  template <class Number>
  Number positive(const std::string& key) const {
    const std::string_view value = text(key);
    Number number = 0;
    const char* const last = value.data() + value.size();
    if (std::from_chars(value.data(), last, number).ptr != last || !(number > 0) || std::isinf(number)) {
      fail(ErrorCode::invalid_file, "{} sets {} to '{}'; it must be a positive number such as {}", file_, key,
           value, std::is_integral_v<Number> ? "4" : "2.5");
    }
    return number;
  }

  template <class T>
  T choice(const std::string& key, const Choices<T>& choices) const {
    const auto found = choices.find(text(key));
    if (found == choices.end()) {
      fail(ErrorCode::unsupported, "{} has {} = {}, which is not supported", file_, key, text(key));
    }
    return found->second;
  }

 private:
  std::string file_;
  std::map<std::string, std::set<std::string>> values_;
};

std::vector<Block> read_architecture(const Settings& settings) {
  using enum Block::Kind;
  const Choices<Block> known = {{"unary", {unary}},
                                {"simple", {simple}},
                                {"simple_strided", {simple, true}},
                                {"resnetb", {resnetb}},
                                {"resnetb_strided", {resnetb, true}},
                                {"nearest_upsample", {nearest_upsample}},
                                {"global_average", {global_average}}};
  std::vector<Block> blocks;
  std::set<std::string_view> unknown;
  std::string refused;
  for (const std::string_view name : split(settings.text("architecture"), blanks)) {
    if (known.contains(name)) {
      blocks.push_back(known.at(name));
    } else if (unknown.insert(name).second) {
      refused.append(refused.empty() ? "" : ", ").append(name);
    }
  }
  if (!refused.empty()) {
    fail(ErrorCode::unsupported, "{} has blocks that are not supported: {}", settings.file(), refused);
  }
  return blocks;
}

}  // namespace

Parameters read_parameters(const std::filesystem::path& path) {
  const Settings settings(path);
  settings.choice<int>("in_points_dim", {{"3", 3}});
  return {
      .dataset = std::string(settings.optional("dataset")),
      .task = settings.choice<Task>("dataset_task", {{"classification", Task::classification},
                                                     {"segmentation", Task::segmentation},
                                                     {"cloud_segmentation", Task::segmentation},
                                                     {"slam_segmentation", Task::segmentation}}),
      .architecture = read_architecture(settings),
      .in_features_dim = settings.positive<int>("in_features_dim"),
      .in_radius = settings.positive<double>("in_radius"),
      .first_subsampling_dl = settings.positive<double>("first_subsampling_dl"),
      .conv_radius = settings.positive<double>("conv_radius"),
      .kp_extent = settings.positive<double>("KP_extent"),
      .influence = settings.choice<Influence>("KP_influence", {{"linear", Influence::linear},
                                                               {"gaussian", Influence::gaussian},
                                                               {"constant", Influence::constant}}),
      .aggregation = settings.choice<Aggregation>(
          "aggregation_mode", {{"sum", Aggregation::sum}, {"closest", Aggregation::closest}}),
  };
}

}  // namespace kpconv
