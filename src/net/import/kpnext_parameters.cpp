#include "net/import/kpnext_parameters.hpp"

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "net/file/json.hpp"
#include "net/graph/network.hpp"
#include "net/import/training_folder.hpp"

namespace kpconv {
namespace {

/// Far past any real count of blocks, channels, neighbours or kernel points.
constexpr int max_count = max_neighbor_limit;

/// The authors' rule for the radius of an input sphere, in cells.
constexpr double usual_input_radius = 50;

/// Keys are written "section.name".
class Settings {
 public:
  explicit Settings(const std::filesystem::path& path)
      : file_(path.string()), document_(read_settings_text(path), file_) {
    if (!document_.root.is_object()) fail(ErrorCode::invalid_file, "{} is not a JSON object", file_);
  }

  /// Null if the key is absent.
  const Json* find(std::string_view key) const {
    const size_t dot = key.find('.');
    const auto section = document_.root.find(std::string(key.substr(0, dot)));
    if (section == document_.root.end()) return nullptr;
    const auto value = section->find(std::string(key.substr(dot + 1)));
    return value == section->end() ? nullptr : &*value;
  }

  const Json& at(std::string_view key) const {
    const Json* value = find(key);
    if (value == nullptr) fail(ErrorCode::invalid_file, "{} does not set {}", file_, key);
    return *value;
  }

  void expect(bool condition, std::string_view key, std::string_view kind) const {
    if (!condition)
      fail(ErrorCode::invalid_file, "{} sets {} to {}; it must be {}", file_, key, shown(key), kind);
  }

  std::string text(std::string_view key) const {
    expect(at(key).is_string(), key, "text");
    return at(key).get<std::string>();
  }

  bool flag(std::string_view key) const {
    expect(at(key).is_boolean(), key, "true or false");
    return at(key).get<bool>();
  }

  bool optional_flag(std::string_view key) const { return find(key) != nullptr && flag(key); }

  double number(std::string_view key) const {
    expect(at(key).is_number(), key, "a number");
    return at(key).get<double>();
  }

  double positive(std::string_view key) const {
    expect(number(key) > 0, key, "positive");
    return number(key);
  }

  int count(std::string_view key) const {
    expect(within(at(key), 1, max_count), key, fmt::format("a whole number from 1 to {}", max_count));
    return at(key).get<int>();
  }

  std::vector<int> integers(std::string_view key, int minimum, int maximum) const {
    const Json& list = at(key);
    expect(list.is_array() && std::all_of(list.begin(), list.end(),
                                          [&](const Json& item) { return within(item, minimum, maximum); }),
           key, fmt::format("a list of whole numbers from {} to {}", minimum, maximum));
    return list.get<std::vector<int>>();
  }

  /// The index of the key's value among `supported`.
  size_t choice(std::string_view key, const std::vector<Json>& supported) const {
    const auto found = std::ranges::find(supported, at(key));
    if (found == supported.end()) {
      fail(ErrorCode::unsupported, "{} has {} = {}, which is not supported", file_, key, shown(key));
    }
    return found - supported.begin();
  }

 private:
  static bool within(const Json& value, int minimum, int maximum) {
    return value.is_number_integer() && value.get<double>() >= minimum && value.get<double>() <= maximum;
  }

  std::string shown(std::string_view key) const {
    return at(key).is_string() ? at(key).get<std::string>() : at(key).dump();
  }

  std::string file_;
  JsonDocument document_;
};

/// The logits are the labels that are not ignored, in ascending order.
std::vector<ClassInfo> read_classes(const Settings& settings) {
  const auto labels = [&](const char* key) {
    constexpr int maximum = std::numeric_limits<int>::max();
    return settings.find(key) != nullptr ? settings.integers(key, -maximum, maximum) : std::vector<int>();
  };
  const std::vector<int> values = labels("data.label_values");
  std::vector<int> ignored = labels("data.ignored_labels");
  std::ranges::sort(ignored);
  const Json* names = settings.find("data.label_names");
  const bool named = names != nullptr && names->is_array() && names->size() == values.size();
  std::vector<ClassInfo> classes;
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::ranges::binary_search(ignored, values[i])) continue;
    classes.push_back({values[i], named && (*names)[i].is_string() ? (*names)[i].get<std::string>() : ""});
  }
  std::ranges::stable_sort(classes, {}, &ClassInfo::code);
  return classes;
}

void refuse_other_designs(const Settings& settings) {
  const bool attends = settings.choice("model.kp_mode", {"kpconvd", "kpconvx"}) == 1;
  if (attends) settings.choice("model.inv_act", {"sigmoid"});
  settings.choice("data.task", {"cloud_segmentation"});
  settings.choice("data.dim", {3});
  settings.choice("model.grid_pool", {true});
  settings.choice("model.share_kp", {true});
  settings.choice("model.kp_aggregation", {"nearest"});
  settings.choice("model.norm", {"batch"});
  settings.choice("model.in_sub_mode", {"grid"});
}

std::vector<int> short_list(const Settings& settings, std::string_view key) {
  std::vector<int> counts = settings.integers(key, 1, max_count);
  settings.expect(!counts.empty() && counts.size() <= max_levels, key,
                  fmt::format("1 to {} numbers", max_levels));
  return counts;
}

}  // namespace

KpnextParameters read_kpnext_parameters(const std::filesystem::path& path) {
  const Settings settings(path);
  refuse_other_designs(settings);
  const std::vector<int> shells = short_list(settings, "model.shell_sizes");
  const size_t influence = settings.choice("model.kp_influence", {"linear", "gaussian", "constant"});
  KpnextParameters parameters{
      .dataset = settings.text("data.name"),
      .classes = read_classes(settings),
      .input_channels = settings.count("model.input_channels"),
      .chromatic_norm = settings.optional_flag("augment_train.chromatic_norm"),
      .height_norm = settings.optional_flag("augment_train.height_norm"),
      .in_radius = settings.number("train.in_radius"),
      .init_sub_size = settings.positive("data.init_sub_size"),
      .in_sub_size = settings.number("model.in_sub_size"),
      .radius_scaling = settings.positive("model.radius_scaling"),
      .kp_sigma = settings.positive("model.kp_sigma"),
      .influence = std::array{Influence::linear, Influence::gaussian, Influence::constant}.at(influence),
      .kernel_size = std::accumulate(shells.begin(), shells.end(), 0),
      .layer_blocks = short_list(settings, "model.layer_blocks"),
      .neighbor_limits = settings.integers("model.neighbor_limits", 1, max_neighbor_limit),
      .inv_grp_norm = settings.flag("model.inv_grp_norm"),
      .kpx_upcut = settings.flag("model.kpx_upcut"),
      .decoder_layer = settings.flag("model.decoder_layer"),
      .bn_momentum = settings.number("model.bn_momentum"),
  };
  // A negative size means no second subsampling, and a negative radius is a number of points.
  if (parameters.in_sub_size <= 0) parameters.in_sub_size = parameters.init_sub_size;
  if (parameters.in_radius <= 0) parameters.in_radius = usual_input_radius * parameters.in_sub_size;
  // Training reads only as many limits as there are levels.
  if (parameters.neighbor_limits.size() > parameters.layer_blocks.size()) {
    parameters.neighbor_limits.resize(parameters.layer_blocks.size());
  }
  return parameters;
}

}  // namespace kpconv
