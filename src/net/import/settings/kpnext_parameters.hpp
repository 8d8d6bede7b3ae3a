#pragma once

/// The settings of KPConvD and KPConvX, from their own program or from Pointcept.

#include <filesystem>
#include <string>
#include <vector>

#include <kpconv/model.hpp>
#include <kpconv/operators.hpp>

namespace kpconv {

/// The settings that shape a trained network, under the file's names where it has one.
struct KpnextParameters {
  Task task = Task::segmentation;
  std::string dataset;
  std::vector<ClassInfo> classes;        ///< One for each logit. Empty if the file lists none.
  std::vector<std::string> logit_names;  ///< Where it lists only these.
  int input_channels = 0;
  bool chromatic_norm = false;
  bool height_norm = false;
  double in_radius = 0;
  double test_radius = 0;
  double init_sub_size = 0;
  double in_sub_size = 0;
  double radius_scaling = 0;
  double kp_sigma = 0;  ///< In units of `init_sub_size`.
  Influence influence = Influence::linear;
  int kernel_size = 0;
  std::vector<int> layer_blocks;
  std::vector<int> neighbor_limits;  ///< Empty if training was to calibrate them.
  bool share_kp = true;
  bool inv_grp_norm = false;
  bool kpx_upcut = false;
  bool decoder_layer = false;
  double bn_momentum = 0;
};

/// Each throws `invalid_file` for a missing or malformed setting, and `unsupported` with the name of a
/// setting that the library lacks. Other keys are skipped.
KpnextParameters read_kpnext_parameters(const std::filesystem::path& path);
KpnextParameters read_pointcept_config(const std::filesystem::path& path);

}  // namespace kpconv
