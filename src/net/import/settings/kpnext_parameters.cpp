#include "net/import/settings/kpnext_parameters.hpp"

#include <numeric>

#include "core/fail.hpp"
#include "net/graph/network.hpp"
#include "net/import/settings/settings_tree.hpp"

namespace kpconv {
namespace {

/// The authors' radii in cells: of a sphere in training, and of a whole room.
constexpr double usual_input_radius = 50;
constexpr double usual_test_radius = 5000;

std::vector<int> short_list(const SettingsTree& settings, std::string_view key) {
  std::vector<int> counts = settings.integers(key, 1, SettingsTree::max_count);
  settings.expect(!counts.empty() && counts.size() <= max_levels, key,
                  fmt::format("1 to {} numbers", max_levels));
  return counts;
}

/// What has the same name in both programs. `model` and `data` are the prefixes of their sections.
KpnextParameters read_network(const SettingsTree& settings, const std::string& model,
                              const std::string& data) {
  const bool attends = settings.choice(model + "kp_mode", {"kpconvd", "kpconvx"}) == 1;
  if (attends) settings.choice(model + "inv_act", {"sigmoid"});
  const bool classifies = settings.choice(data + "task", {"cloud_segmentation", "classification"}) == 1;
  settings.choice(data + "dim", {3});
  settings.choice(model + "grid_pool", {true});
  settings.choice(model + "kp_aggregation", {"nearest"});
  settings.choice(model + "norm", {"batch"});
  const std::vector<int> shells = short_list(settings, model + "shell_sizes");
  const size_t influence = settings.choice(model + "kp_influence", {"linear", "gaussian", "constant"});
  KpnextParameters parameters{
      .task = classifies ? Task::classification : Task::segmentation,
      .input_channels = settings.count(model + "input_channels"),
      .radius_scaling = settings.positive(model + "radius_scaling"),
      .kp_sigma = settings.positive(model + "kp_sigma"),
      .influence = std::array{Influence::linear, Influence::gaussian, Influence::constant}.at(influence),
      .kernel_size = std::accumulate(shells.begin(), shells.end(), 0),
      .layer_blocks = short_list(settings, model + "layer_blocks"),
      .neighbor_limits = settings.integers(model + "neighbor_limits", 1, max_neighbor_limit),
      .share_kp = settings.flag(model + "share_kp"),
      .inv_grp_norm = settings.flag(model + "inv_grp_norm"),
      .kpx_upcut = settings.flag(model + "kpx_upcut"),
      .decoder_layer = settings.flag(model + "decoder_layer"),
      .bn_momentum = settings.number(model + "bn_momentum"),
  };
  // Training reads only as many limits as there are levels.
  if (parameters.neighbor_limits.size() > parameters.layer_blocks.size())
    parameters.neighbor_limits.resize(parameters.layer_blocks.size());
  return parameters;
}

}  // namespace

KpnextParameters read_kpnext_parameters(const std::filesystem::path& path) {
  const SettingsTree settings(path);
  KpnextParameters parameters = read_network(settings, "model.", "data.");
  settings.choice("model.in_sub_mode", {"grid"});
  parameters.dataset = settings.text("data.name");
  parameters.classes = settings.classes("data.label_values", "data.ignored_labels", "data.label_names");
  parameters.chromatic_norm = settings.optional_flag("augment_train.chromatic_norm");
  parameters.height_norm = settings.optional_flag("augment_train.height_norm");
  // A negative size means no subsampling at that step, and a negative radius is a number of points.
  parameters.in_sub_size = settings.number("model.in_sub_size");
  parameters.init_sub_size = parameters.in_sub_size > 0 ? settings.number("data.init_sub_size")
                                                        : settings.positive("data.init_sub_size");
  if (parameters.in_sub_size <= 0) parameters.in_sub_size = parameters.init_sub_size;
  parameters.in_radius = settings.number("train.in_radius");
  if (parameters.in_radius <= 0) parameters.in_radius = usual_input_radius * parameters.in_sub_size;
  if (settings.find("test.in_radius") != nullptr) parameters.test_radius = settings.number("test.in_radius");
  return parameters;
}

KpnextParameters read_pointcept_config(const std::filesystem::path& path) {
  SettingsTree settings(path);
  settings.choice("backbone.type", {"kpconvx_base"});
  settings.add_defaults("backbone", R"({
      dim: 3, task: cloud_segmentation, kp_mode: kpconvx, kp_influence: linear, kp_aggregation: nearest,
      shell_sizes: [1, 14, 28], kp_sigma: 2.3, radius_scaling: 2.2, share_kp: false, inv_act: sigmoid,
      inv_grp_norm: true, kpx_upcut: false, subsample_size: 0.02, neighbor_limits: [12, 16, 20, 20, 20],
      layer_blocks: [3, 3, 9, 12, 3], decoder_layer: true, grid_pool: true, norm: batch, bn_momentum: 0.1})");
  KpnextParameters parameters = read_network(settings, "backbone.", "backbone.");
  const double cell = parameters.init_sub_size = parameters.in_sub_size =
      settings.positive("backbone.subsample_size");
  parameters.in_radius = usual_input_radius * cell;
  parameters.test_radius = usual_test_radius * cell;
  const Json* names = settings.find("data.names");
  for (size_t index = 0; names != nullptr && index < names->size(); ++index) {
    const Json& name = names->at(index);
    parameters.logit_names.push_back(name.is_string() ? name.get<std::string>() : "");
  }
  return parameters;
}

}  // namespace kpconv
