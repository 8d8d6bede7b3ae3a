#pragma once

/// Training a segmentation network on labelled files. The rules of <kpconv/kpconv.hpp> hold.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <kpconv/cloud.hpp>
#include <kpconv/model.hpp>
#include <kpconv/scores.hpp>

namespace kpconv {

/// The smallest round cell (1, 1.25, 1.6, 2, 2.5, 3.2, 4, 5, 6.4 or 8 times a power of ten) at which
/// subsampling keeps at most half of the distinct points. `points` is `[N, 3]` in host memory, and the cell
/// is in its units.
KPCONV_API double suggest_cell(Context& context, View<const double> points);

/// A cloud whose `class_field` holds the truth. The network does not see withheld points, nor the codes 7 and
/// 18 (noise) if they are ignored or left out of the classes given. In LAS they are ignored by default.
struct LabelledFile {
  std::filesystem::path path;
  /// Replaces this file's codes first. A negative code is ignored.
  std::map<std::int32_t, std::int32_t> recode;
  ReadOptions reading;
  /// The points with one of these codes, before `recode`, are known only to have one of the codes listed.
  std::map<std::int32_t, std::vector<std::int32_t>> one_of;
};

/// The kinds of network that `train` builds.
enum class Architecture {
  rigid,       ///< KPConv-PyTorch's residual U-Net.
  deformable,  ///< The same, with deformable convolutions at the two coarsest levels.
  kpconvd,     ///< Depthwise blocks on the k nearest neighbours.
  kpconvx,     ///< The same with attention.
  terrain,     ///< `rigid`, with a finer first level that sorts neighbours into thin layers by their height.
  /// The bundled model's, for airborne lidar with LAS's codes. It reads the relief of the land round each
  /// point, and learns from generated scenes too.
  airborne,
};

/// How far samples are varied, each at random. They are also turned about z and mirrored.
struct Augmentation {
  double scale = 1.2;    ///< The largest factor by which a sample grows or shrinks, seen from above.
  double stretch = 1.1;  ///< The same for each axis on its own.
  double noise = 0.1;    ///< The largest standard deviation of a coordinate's noise, in cells.
  double thinning = 3;   ///< The largest factor by which points are thinned.
  double tilt = 0.4;     ///< The steepest slope that is added to the heights.
  double warp = 0.4;     ///< The same for hills and valleys.
  /// The share of the samples in which a large hall is raised. It needs LAS's codes 2 and 6 among the
  /// classes.
  double halls = 0;
  double houses = 0;      ///< The same for low houses, with terraces and a pool among them.
  double outliers = 0.5;  ///< The share of the samples that get stray points far below and above the rest.
  /// For an airborne model, the share of the samples that are generated. Unless it is 0, some of the others
  /// get generated landforms and wires.
  double scenes = 0.35;
};

/// What was chosen, once the files are read.
struct TrainingPlan {
  ModelInfo model;
  std::vector<ClassGroup> classes;
  std::vector<std::int64_t> class_points;  ///< In the training files.
  std::int64_t ignored_points = 0;
  double held_out = 0;  ///< The share of the labelled points that is kept for validation.
  int samples_per_step = 0;
  std::int64_t first_step = 0;  ///< Above 0 where a checkpoint is resumed.
};

/// Where a run stands after a step.
struct TrainingProgress {
  std::int64_t step = 0;
  double done = 0;  ///< From 0 to 1.
  double loss = 0;  ///< Of this step.
  double points_per_second = 0;
  double seconds_left = 0;
  std::optional<Scores> validation;  ///< After each tenth of the run.
  bool best = false;                 ///< Whether this step's model was written.
};

/// A 0 or an empty list leaves the choice to the library. Lengths are in metres.
struct TrainingOptions {
  /// Other codes are ignored. By default each code with 10,000 points or a thousandth of all is a class,
  /// except LAS's 0 (never classified), 7 and 18 (noise).
  std::vector<ClassGroup> classes;
  std::vector<std::int32_t> ignored_codes;

  /// Beside the constant "1". A field whose scale and offset are left at 1 and 0 is standardised.
  std::vector<InputFeature> features;
  double cell = 0;
  double input_radius = 0;
  std::vector<int> neighbor_limits;

  Architecture architecture = Architecture::rigid;
  int width = 32;  ///< The channels of the finest level.
  int depth = 2;   ///< The blocks of a level.
  int levels = 5;
  int most_channels = 512;  ///< Coarser levels grow wider up to this.

  /// Continues from this model, with its architecture and features. It gets a new head if the classes differ,
  /// and is rescaled if the cell does.
  std::optional<Model> from;

  /// Without files, about `hold_out` of the training area is kept for validation. With neither, the last
  /// model is the one written.
  std::vector<LabelledFile> validation;
  double hold_out = 0.1;

  double minutes = 10;     ///< From when the files are read.
  std::int64_t steps = 0;  ///< Replaces `minutes`, and makes the result repeat to the bit on one device.
  std::int64_t points_per_step = 24'000;
  double learning_rate = 0;  ///< The peak of the schedule.
  double weight_decay = 0.02;
  double balance = 0;  ///< A point's loss is divided by this power of its class's share, from 0 to 1.
  /// Multiplies the loss of the points with these codes, after `recode`. The others weigh 1.
  std::map<std::int32_t, double> code_weights;
  Augmentation augmentation;
  std::uint64_t seed = 0;

  double checkpoint_seconds = 60;
  bool restart = false;  ///< Replaces a checkpoint that is there, instead of resuming it.

  /// Both are called on the calling thread. Return false to save a checkpoint and stop.
  std::function<void(const TrainingPlan&)> on_start;
  std::function<bool(const TrainingProgress&)> on_step;

  /// Also replaces a model, log or curves that no training wrote, or that have changed since.
  bool overwrite = false;
};

/// The files that `train` writes beside the model file.
struct TrainingFiles {
  std::filesystem::path log;         ///< CSV
  std::filesystem::path curves;      ///< SVG
  std::filesystem::path checkpoint;  ///< Removed when the run ends.
};

/// Their names for this model file. Nothing is read or written.
KPCONV_API TrainingFiles training_files(const std::filesystem::path& model);

/// What a run ended with.
struct TrainingResult {
  Model model;  ///< The best.
  std::int64_t best_step = 0;
  std::int64_t steps = 0;
  std::optional<Scores> validation;  ///< On the whole validation files, or on the area held out.
  /// The same for `TrainingOptions::from`, if there is one that labels points.
  std::optional<Scores> before;
};

/// Trains on the context's device, and keeps the best model so far in the file `model`. Points wait, thinned
/// to a third of the cell, in a nameless file in the same folder, so the data may be larger than memory. A
/// checkpoint of the same job is resumed; one of another job is an error.
///
/// Throws `invalid_argument` for a wrong option, `invalid_file` for a file without labels, `model_mismatch`
/// for a missing field or a loss that is not finite, `cancelled` if a callback asked to stop, and what
/// reading and writing files throw. While the files are read, the context's `on_progress` counts them.
KPCONV_API TrainingResult train(Context& context, const std::vector<LabelledFile>& files,
                                const std::filesystem::path& model, const TrainingOptions& options = {});

}  // namespace kpconv
