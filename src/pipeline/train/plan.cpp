#include "pipeline/train/plan.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "net/pyramid.hpp"
#include "ops/arguments.hpp"
#include "pipeline/scores.hpp"
#include "pipeline/train/architectures.hpp"
#include "pipeline/train/continuation.hpp"
#include "pipeline/train/sampler.hpp"

namespace kpconv {
namespace {

constexpr double cells_in_radius = 40;
constexpr int trial_samples = 24;
constexpr int64_t most_samples = 64;

void check_range(double value, double least, double most, const char* name) {
  require(value >= least && value <= most, "the {} is {}; it must be from {} to {}", name, value, least,
          most);
}

int64_t points_of(const TrainingData& data, const ClassGroup& group) {
  int64_t points = 0;
  for (const auto& [code, count] : data.points_by_code())
    points += std::ranges::count(group.codes, code) * count;
  return points;
}

std::vector<ClassGroup> choose_classes(const detail::ContextState& context, const TrainingData& data,
                                       const TrainingOptions& options) {
  std::vector<ClassGroup> classes = options.classes.empty() ? data.common_codes() : options.classes;
  const std::vector<ClassInfo> known = options.from ? options.from->info().classes : std::vector<ClassInfo>();
  const auto old_class = [&](const ClassGroup& group) {
    return std::ranges::find(known, group.codes[0], &ClassInfo::code);
  };
  if (options.classes.empty()) {
    for (const auto& [code, count] : data.points_by_code()) {
      if (code < 0 || classes_by_code(classes).contains(code)) continue;
      context.warn(
          fmt::format("code {} has only {} points and is ignored; list the classes to keep it", code, count));
    }
    // A model is not made to forget a class only because these files lack it.
    if (!known.empty() && std::ranges::all_of(classes, [&](const ClassGroup& group) {
          return old_class(group) != known.end();
        })) {
      classes.clear();
      for (const ClassInfo& entry : known) classes.push_back({{entry.code}});
    }
  }
  for (ClassGroup& group : classes) {
    if (group.name.empty() && old_class(group) != known.end()) group.name = old_class(group)->name;
    if (points_of(data, group) > 0) continue;
    context.warn(
        fmt::format("class {}{}{} has no points in the training files, so the model will not learn it",
                    fmt::join(group.codes, "+"), group.name.empty() ? "" : " ", group.name));
  }
  if (classes.size() < 2) {
    fail(ErrorCode::invalid_file, "training needs two classes or more, and the files' labels give {}",
         classes.empty() ? "none" : fmt::format("only code {}", classes[0].codes[0]));
  }
  return classes;
}

std::vector<int32_t> codes_of(const std::vector<ClassInfo>& classes) {
  std::vector<int32_t> codes(classes.size());
  std::ranges::transform(classes, codes.begin(), &ClassInfo::code);
  return codes;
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
  require(options.classes.size() != 1, "training needs two classes or more");
  for (const auto& [code, index] : classes_by_code(options.classes)) {
    require(code >= 0, "class code {} is negative", code);
    require(std::ranges::count(options.ignored_codes, code) == 0, "code {} is both a class and ignored",
            code);
  }
  if (options.cell != 0) checked_length(options.cell, "cell");
  if (options.input_radius != 0) checked_length(options.input_radius, "input radius");
  require(options.architecture >= Architecture::rigid && options.architecture <= Architecture::terrain,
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
  const Augmentation& most = options.augmentation;
  check_range(most.scale, 1, 4, "scale");
  check_range(most.stretch, 1, 4, "stretch");
  check_range(most.noise, 0, 10, "noise");
  check_range(most.thinning, 1, 1000, "thinning");
  check_range(most.tilt, 0, 10, "tilt");
  check_range(most.warp, 0, 10, "warp");
  check_range(most.halls, 0, 1, "share of samples with halls");
  check_range(most.houses, 0, 1, "share of samples with houses");
  const int levels = options.from ? options.from->info().levels : options.levels;
  require(options.neighbor_limits.empty() || std::ssize(options.neighbor_limits) == levels,
          "the network has {} levels, but {} neighbour limits were given", levels,
          options.neighbor_limits.size());
  for (const int limit : options.neighbor_limits) check_range(limit, 1, most_neighbors, "neighbour limit");
  if (!options.from) return;
  require(options.features.empty(), "a model that is trained further keeps its own features");
  if (options.from->network()->shapes.back().level == per_cloud) {
    fail(ErrorCode::model_mismatch,
         "the model to start from describes whole clouds, and training labels points");
  }
}

ModelInfo choose_input(Context& context, const std::vector<LabelledFile>& files,
                       const TrainingOptions& options) {
  ModelInfo input = options.from ? options.from->info() : ModelInfo{.features = options.features};
  if (!options.from && std::ranges::count(input.features, "1", &InputFeature::name) == 0) {
    input.features.insert(input.features.begin(), {"1"});
  }
  const double cells = input.input_radius > 0 ? input.input_radius / input.cell : cells_in_radius;
  if (options.cell > 0) input.cell = options.cell;
  if (input.cell == 0) input.cell = choose_cell(context, files);
  input.input_radius = options.input_radius > 0 ? options.input_radius : cells * input.cell;
  require(input.input_radius >= 2 * input.cell, "the input radius of {} is less than two cells of {}",
          input.input_radius, input.cell);
  return input;
}

std::unique_ptr<TrainingData> read_data(Context& context, const std::vector<LabelledFile>& files,
                                        const TrainingOptions& options, const ModelInfo& input,
                                        const std::filesystem::path& folder) {
  auto data = std::make_unique<TrainingData>(folder, input);
  const auto& on_progress = context.state().options.on_progress;
  const int64_t count = std::ssize(files) + std::ssize(options.validation);
  for (int64_t index = 0; index < count; ++index) {
    if (on_progress && !on_progress(index, count))
      fail(ErrorCode::cancelled, "training was cancelled before it began");
    const bool validates = index >= std::ssize(files);
    data->add(context, validates ? options.validation[index - files.size()] : files[index], options,
              validates);
  }
  data->divide(choose_classes(context.state(), *data, options), options.hold_out);
  data->weigh(options.code_weights);
  if (data->validation_squares().empty() && options.hold_out > 0) {
    context.state().warn(
        "the data is too small to hold an area out, so there is no validation and the last model is kept");
  }
  return data;
}

TrainingState first_state(Context& context, const TrainingData& data, const TrainingOptions& options,
                          ModelInfo input) {
  input.classes.clear();
  for (const ClassGroup& group : data.classes()) input.classes.push_back({group.codes[0], group.name});
  if (!options.from) data.standardize(input.features);
  TrainingState state{options.from ? continued_network(*options.from->network(), input)
                                   : new_network(input, options)};
  if (options.from && options.from->info().classes.empty()) {
    context.state().warn("the model is a backbone, so it gets a new head");
  } else if (options.from && !same_codes(options.from->info().classes, input.classes)) {
    context.state().warn(
        fmt::format("the model has the class codes {} and this training has {}, so it gets a new head",
                    codes_of(options.from->info().classes), codes_of(input.classes)));
  }

  // The limits must suit the data as it is, and thinned samples would lower them.
  Backend& backend = context.state().backend();
  const Threads& threads = context.state().threads;
  ModelInfo& model = state.network.info;
  if (!options.neighbor_limits.empty()) model.neighbor_limits = options.neighbor_limits;
  Augmentation unthinned = options.augmentation;
  unthinned.thinning = 1;
  const Sampler dense(data, state.network, unthinned, 0);
  const Sampler usual(data, state.network, options.augmentation, 0);
  LimitEstimate estimate(state.network);
  int64_t points = 0;
  for (int trial = 0; trial < trial_samples; ++trial) {
    if (model.neighbor_limits.empty())
      estimate.add(backend, Samples(backend, dense.draw(threads, trial, 1)[0], model).batch());
    points += Samples(backend, usual.draw(threads, trial, 1)[0], model).points.rows();
  }
  if (model.neighbor_limits.empty()) model.neighbor_limits = estimate.limits();
  state.samples_per_step =
      std::clamp<int64_t>((options.points_per_step * trial_samples + points / 2) / points, 1, most_samples);
  return state;
}

TrainingPlan describe_plan(const TrainingData& data, const TrainingState& state) {
  TrainingPlan plan{.model = state.network.info,
                    .classes = data.classes(),
                    .held_out = data.held_out_share(),
                    .samples_per_step = static_cast<int>(state.samples_per_step),
                    .first_step = state.step};
  for (const ClassGroup& group : plan.classes) plan.class_points.push_back(points_of(data, group));
  for (const auto& [code, count] : data.points_by_code())
    plan.ignored_points += data.class_of(code) < 0 ? count : 0;
  return plan;
}

}  // namespace kpconv
