#pragma once

/// The settings of KPConv-PyTorch, in `parameters.txt`, and those that its forks add.

#include <filesystem>
#include <string>
#include <vector>

#include <kpconv/model.hpp>
#include <kpconv/operators.hpp>

namespace kpconv {

struct Block {
  enum class Kind { unary, simple, resnetb, nearest_upsample, global_average };

  Kind kind = Kind::unary;
  bool strided = false;
  bool deformable = false;
};

/// The settings that shape a trained network, under the file's names.
struct Parameters {
  std::string dataset;
  Task task = Task::segmentation;
  std::vector<Block> architecture;
  int in_features_dim = 0;
  double in_radius = 0;
  double first_subsampling_dl = 0;
  double conv_radius = 0;  ///< In cells.
  double kp_extent = 0;    ///< In cells.
  Influence influence = Influence::linear;
  Aggregation aggregation = Aggregation::sum;
  double batch_norm_momentum = 0;

  // Read only if a block is deformable.
  double deform_radius = 0;  ///< In cells.
  bool modulated = false;
  double repulse_extent = 0;
  double deform_fitting_power = 0;

  // Where Open3D-ML differs.
  double l_relu = 0.1;
  bool activates_logits = false;
  bool uncapped = false;
  std::vector<InputFeature> features;  ///< Empty leaves them to `dataset`.
  std::vector<ClassInfo> classes;      ///< Likewise.
};

/// Throws `unsupported` with the names of the blocks that the library lacks.
std::vector<Block> blocks_named(const std::vector<std::string_view>& names, const std::string& file);

/// Throws `invalid_file` for a missing or malformed setting, and `unsupported` with the name of a setting or
/// block that the library lacks. Other keys are skipped, since forks add their own.
Parameters read_parameters(const std::filesystem::path& path);

}  // namespace kpconv
