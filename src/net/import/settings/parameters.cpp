#include "net/import/settings/parameters.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <set>
#include <string_view>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "net/import/settings/training_folder.hpp"

namespace kpconv {
namespace {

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

/// What is not a finite number gives -1.
template <class Number>
Number parse(std::string_view text) {
  Number number = -1;
  const char* const last = text.data() + text.size();
  return std::from_chars(text.data(), last, number).ptr == last && std::isfinite(number) ? number : -1;
}

template <class T>
using Choices = std::map<std::string_view, T>;

class Settings {
 public:
  explicit Settings(const std::filesystem::path& path) : file_(path.string()) {
    const std::string text = read_settings_text(path);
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
    const auto number = parse<Number>(text(key));
    if (!(number > 0)) {
      fail(ErrorCode::invalid_file, "{} sets {} to '{}'; it must be a positive number such as {}", file_, key,
           text(key), std::is_integral_v<Number> ? "4" : "2.5");
    }
    return number;
  }

  /// For what only training reads, which older files lack.
  double number_or(const std::string& key, double absent) const {
    if (optional(key).empty()) return absent;
    const auto number = parse<double>(text(key));
    if (!(number >= 0)) {
      fail(ErrorCode::invalid_file, "{} sets {} to '{}'; it must be a number such as 0.5", file_, key,
           text(key));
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

}  // namespace

std::vector<Block> blocks_named(const std::vector<std::string_view>& names, const std::string& file) {
  using enum Block::Kind;
  const Choices<Block> known = {{"unary", {unary}},
                                {"simple", {simple}},
                                {"simple_strided", {simple, true}},
                                {"simple_deformable", {simple, false, true}},
                                {"simple_deformable_strided", {simple, true, true}},
                                {"resnetb", {resnetb}},
                                {"resnetb_strided", {resnetb, true}},
                                {"resnetb_deformable", {resnetb, false, true}},
                                {"resnetb_deformable_strided", {resnetb, true, true}},
                                {"nearest_upsample", {nearest_upsample}},
                                {"global_average", {global_average}}};
  std::vector<Block> blocks;
  std::set<std::string_view> unknown;
  std::string refused;
  for (const std::string_view name : names) {
    if (known.contains(name)) {
      blocks.push_back(known.at(name));
    } else if (unknown.insert(name).second) {
      refused.append(refused.empty() ? "" : ", ").append(name);
    }
  }
  if (!refused.empty()) {
    fail(ErrorCode::unsupported, "{} has blocks that are not supported: {}", file, refused);
  }
  return blocks;
}

Parameters read_parameters(const std::filesystem::path& path) {
  const Settings settings(path);
  if (settings.optional("aggregation_mode").empty() && !settings.optional("convolution_mode").empty()) {
    refuse_tensorflow(path);
  }
  settings.choice<int>("in_points_dim", {{"3", 3}});
  Parameters parameters{
      .dataset = std::string(settings.optional("dataset")),
      .task = settings.choice<Task>("dataset_task", {{"classification", Task::classification},
                                                     {"segmentation", Task::segmentation},
                                                     {"cloud_segmentation", Task::segmentation},
                                                     {"slam_segmentation", Task::segmentation}}),
      .architecture = blocks_named(split(settings.text("architecture"), blanks), settings.file()),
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
      .batch_norm_momentum = settings.number_or("batch_norm_momentum", 0.02),
  };
  if (std::ranges::any_of(parameters.architecture, &Block::deformable)) {
    parameters.deform_radius = settings.positive<double>("deform_radius");
    parameters.modulated = settings.choice<bool>("modulated", {{"0", false}, {"1", true}});
    parameters.repulse_extent = settings.number_or("repulse_extent", 1.2);
    parameters.deform_fitting_power = settings.number_or("deform_fitting_power", 1);
  }
  return parameters;
}

}  // namespace kpconv
