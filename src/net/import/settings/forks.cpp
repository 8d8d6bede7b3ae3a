#include "net/import/settings/forks.hpp"

#include <algorithm>

#include "net/import/datasets.hpp"
#include "net/import/settings/settings_tree.hpp"

namespace kpconv {
namespace {

Parameters read_convolution(const SettingsTree& settings) {
  const size_t influence = settings.choice("model.KP_influence", {"linear", "gaussian", "constant"});
  const bool closest = settings.choice("model.aggregation_mode", {"sum", "closest"}) == 1;
  return {.first_subsampling_dl = settings.positive("model.first_subsampling_dl"),
          .conv_radius = settings.positive("model.conv_radius"),
          .kp_extent = settings.positive("model.KP_extent"),
          .influence = std::array{Influence::linear, Influence::gaussian, Influence::constant}.at(influence),
          .aggregation = closest ? Aggregation::closest : Aggregation::sum};
}

std::vector<Block> read_architecture(const SettingsTree& settings) {
  const Json& list = settings.at("model.architecture");
  settings.expect(list.is_array() && std::all_of(list.begin(), list.end(),
                                                 [](const Json& item) { return item.is_string(); }),
                  "model.architecture", "a list of blocks");
  std::vector<std::string_view> names;
  for (const Json& name : list) names.push_back(name.get_ref<const std::string&>());
  return blocks_named(names, settings.file());
}

/// What the dataset's loader gives beside the coordinates, after `t_normalize`.
std::vector<InputFeature> loaded_fields(const SettingsTree& settings, const std::string& dataset) {
  const auto number_or = [&](const char* key, double absent) {
    return settings.find(key) != nullptr ? settings.number(key) : absent;
  };
  const size_t method = settings.find("model.t_normalize.method") == nullptr
                            ? 0
                            : 1 + settings.choice("model.t_normalize.method", {"linear", "coords_only"});
  if (method == 1 && settings.find("model.t_normalize.normalize_points") != nullptr)
    settings.choice("model.t_normalize.normalize_points", {false});
  std::vector<InputFeature> fields;
  if (dataset == "SemanticKITTI") fields = {{"intensity"}};
  if (dataset == "S3DIS" || dataset == "Semantic3D" || dataset == "Toronto3D")
    fields = {{"red", 255}, {"green", 255}, {"blue", 255}};
  for (InputFeature& field : fields) {
    if (method != 1) break;
    const double divisor = number_or("model.t_normalize.feat_scale", 1);
    field.scale /= divisor;
    field.offset = (0 - number_or("model.t_normalize.feat_bias", 0)) / divisor;
  }
  return method == 2 ? std::vector<InputFeature>() : fields;
}

/// The batcher takes a run of the coordinates and fields that depends on the count.
std::vector<InputFeature> read_features(const SettingsTree& settings, const std::string& dataset, int count) {
  constexpr const char* recentering = "model.t_normalize.recentering";
  const std::vector<int> centered =
      settings.find(recentering) != nullptr ? settings.integers(recentering, 0, 2) : std::vector{0, 1, 2};
  std::vector<InputFeature> features{{"1"}};
  for (int axis = count == 4 || count >= 6 ? 0 : 2; axis < 3; ++axis)
    features.push_back(
        {std::string(std::ranges::count(centered, axis) > 0 ? "centered_" : "sphere_") + "xyz"[axis]});
  std::ranges::copy(loaded_fields(settings, dataset), std::back_inserter(features));
  if (std::ssize(features) < count || (count >= 6 && std::ssize(features) != count)) return {};
  features.resize(count);
  return features;
}

}  // namespace

Parameters read_open3d_config(const std::filesystem::path& path) {
  SettingsTree settings(path);
  settings.choice("model.name", {"KPFCNN"});
  settings.add_defaults("model", R"({
      architecture: [simple, resnetb, resnetb_strided, resnetb, resnetb, resnetb_strided, resnetb, resnetb,
                     resnetb_strided, resnetb, resnetb, resnetb_strided, resnetb, nearest_upsample, unary,
                     nearest_upsample, unary, nearest_upsample, unary, nearest_upsample, unary],
      lbl_values: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19],
      ignored_label_inds: [0], in_radius: 4, first_subsampling_dl: 0.06, conv_radius: 2.5, deform_radius: 6,
      KP_extent: 1.2, KP_influence: linear, aggregation_mode: sum, in_features_dim: 2, in_points_dim: 3,
      modulated: false, batch_norm_momentum: 0.02, deform_fitting_power: 1, repulse_extent: 1.2, l_relu: 0.1,
      reduce_fc: false})");
  settings.choice("model.in_points_dim", {3});
  Parameters parameters = read_convolution(settings);
  parameters.architecture = read_architecture(settings);
  parameters.in_features_dim = settings.count("model.in_features_dim");
  parameters.in_radius = settings.positive("model.in_radius");
  // It counts as TensorFlow does.
  parameters.batch_norm_momentum = 1 - settings.number("model.batch_norm_momentum");
  parameters.deform_radius = settings.positive("model.deform_radius");
  parameters.modulated = settings.flag("model.modulated");
  parameters.repulse_extent = settings.number("model.repulse_extent");
  parameters.deform_fitting_power = settings.number("model.deform_fitting_power");
  parameters.l_relu = settings.number("model.l_relu");
  parameters.activates_logits = !settings.flag("model.reduce_fc");
  parameters.uncapped = true;

  const std::string dataset = settings.find("dataset.name") != nullptr ? settings.text("dataset.name") : "";
  parameters.features = read_features(settings, dataset, parameters.in_features_dim);
  parameters.classes = settings.classes("model.lbl_values", "model.ignored_label_inds", "");
  if (dataset == "SemanticKITTI" && parameters.classes.size() == 19)
    parameters.classes = dataset_classes("SemanticKitti", 19);
  return parameters;
}

Parameters read_predator_config(const std::filesystem::path& path) {
  return read_convolution(SettingsTree(path));
}

}  // namespace kpconv
