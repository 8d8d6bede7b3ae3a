#include "train/options.hpp"

#include <algorithm>
#include <cmath>

#include "label/airborne/features.hpp"
#include "net/graph/network.hpp"
#include "ops/arguments.hpp"
#include "train/scores.hpp"

namespace kpconv {
namespace {

void check_range(double value, double minimum, double maximum, const char* name) {
  require(value >= minimum && value <= maximum, "the {} is {}; it must be from {} to {}", name, value,
          minimum, maximum);
}

}  // namespace

void check_options(const std::vector<LabelledFile>& files, const TrainingOptions& options) {
  require(!files.empty(), "there are no files to train on");
  for (const LabelledFile& held : options.validation) {
    std::error_code ignored;
    const auto same = [&](const LabelledFile& file) {
      return std::filesystem::equivalent(file.path, held.path, ignored);
    };
    require(std::ranges::none_of(files, same),
            "{} is both a training and a validation file, so its score would mislead", held.path.string());
  }
  for (const std::vector<LabelledFile>* list : {&files, &options.validation}) {
    for (const LabelledFile& file : *list) {
      for (const auto& [code, set] : file.one_of) {
        require(!set.empty() && std::ranges::min(set) >= 0, "{}: code {} must be one of some codes from 0 up",
                file.path.string(), code);
      }
    }
  }
  require(options.classes.size() != 1, "training needs two classes or more");
  for (const auto& [code, index] : classes_by_code(options.classes)) {
    require(code >= 0, "class code {} is negative", code);
    require(std::ranges::count(options.ignored_codes, code) == 0, "code {} is both a class and ignored",
            code);
  }
  if (options.cell != 0) checked_length(options.cell, "cell");
  if (options.input_radius != 0) checked_length(options.input_radius, "input radius");
  require(options.architecture >= Architecture::rigid && options.architecture <= Architecture::airborne,
          "unknown architecture");
  check_range(options.width, 4, 1024, "width");
  check_range(options.most_channels, options.width, 65536, "most channels");
  check_range(options.depth, 1, 32, "depth");
  check_range(options.levels, 1, 8, "number of levels");
  check_range(options.hold_out, 0, 0.5, "share to hold out");
  require(options.steps >= 0, "the number of steps is negative");
  if (options.steps == 0) check_range(options.minutes, 0.001, 1e6, "number of minutes");
  check_range(static_cast<double>(options.points_per_step), 1, 1e7, "number of points per step");
  require(options.learning_rate >= 0 && std::isfinite(options.learning_rate),
          "the learning rate is {}; it must be positive", options.learning_rate);
  check_range(options.weight_decay, 0, 10, "weight decay");
  check_range(options.balance, 0, 1, "balance");
  for (const auto& [code, weight] : options.code_weights)
    check_range(weight, 0.001, 1000, "weight of a code");
  check_range(options.checkpoint_seconds, 0, 1e9, "number of seconds between checkpoints");
  const Augmentation& maximum = options.augmentation;
  check_range(maximum.scale, 1, 4, "scale");
  check_range(maximum.stretch, 1, 4, "stretch");
  check_range(maximum.noise, 0, 10, "noise");
  check_range(maximum.thinning, 1, 1000, "thinning");
  check_range(maximum.tilt, 0, 10, "tilt");
  check_range(maximum.warp, 0, 10, "warp");
  check_range(maximum.halls, 0, 1, "share of samples with halls");
  check_range(maximum.houses, 0, 1, "share of samples with houses");
  check_range(maximum.outliers, 0, 1, "share of samples with outliers");
  check_range(maximum.scenes, 0, 1, "share of generated samples");
  if (options.from ? airborne::is_airborne(options.from->info())
                   : options.architecture == Architecture::airborne) {
    require(options.features.empty(), "an airborne model has its own features");
    // Its rasters and scenes have sizes in metres.
    if (options.cell != 0) check_range(options.cell, 0.05, 2, "cell of an airborne model");
    if (options.input_radius != 0)
      check_range(options.input_radius, 2, 80, "input radius of an airborne model");
  }
  const int levels = options.from ? options.from->info().levels : options.levels;
  require(options.neighbor_limits.empty() || std::ssize(options.neighbor_limits) == levels,
          "the network has {} levels, but {} neighbour limits were given", levels,
          options.neighbor_limits.size());
  for (const int limit : options.neighbor_limits)
    check_range(limit, 1, max_neighbor_limit, "neighbour limit");
  if (!options.from) return;
  require(options.features.empty(), "a model that is trained further keeps its own features");
  if (network_of(*options.from)->shapes.back().level == per_cloud) {
    fail(ErrorCode::model_mismatch,
         "the model to start from describes whole clouds, and training labels points");
  }
}

}  // namespace kpconv
