#include "train/plan.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "label/airborne/features.hpp"
#include "label/las_codes.hpp"
#include "net/run/pyramid.hpp"
#include "ops/arguments.hpp"
#include "train/architectures.hpp"
#include "train/continuation.hpp"
#include "train/data/sampler.hpp"
#include "train/scores.hpp"

namespace kpconv {
namespace {

constexpr double cells_in_radius = 40;
constexpr int trial_samples = 24;
constexpr double airborne_cell = 0.32;

/// Generated scenes teach these.
constexpr std::array generated_codes{
    other_code, ground_code, low_vegetation_code, medium_vegetation_code, high_vegetation_code, building_code,
    water_code, wire_code,   bridge_code};

int64_t points_of(const TrainingData& data, const ClassGroup& group) {
  int64_t points = 0;
  for (const auto& [code, count] : data.points_by_code())
    points += std::ranges::count(group.codes, code) * count;
  return points;
}

/// An airborne model finds noise whether or not the files mark any. Only with LAS's codes are 7 and 18 free
/// for it.
bool learns_noise(const TrainingData& data, const TrainingOptions& options, const ModelInfo& input,
                  const std::vector<ClassGroup>& classes) {
  const bool known_codes =
      !options.from || data.all_las() || std::ranges::all_of(classes, [&](const ClassGroup& group) {
        return airborne::class_index(options.from->info(), group.codes[0]) >= 0;
      });
  return airborne::is_airborne(input) && known_codes && classes_by_code(classes).contains(ground_code);
}

std::vector<ClassGroup> choose_classes(const detail::ContextState& context, const TrainingData& data,
                                       const TrainingOptions& options, const ModelInfo& input) {
  std::vector<ClassGroup> classes = options.classes.empty() ? data.common_codes() : options.classes;
  const std::vector<ClassInfo> known = options.from ? options.from->info().classes : std::vector<ClassInfo>();
  const auto old_class = [&](const ClassGroup& group) {
    return std::ranges::find(known, group.codes[0], &ClassInfo::code);
  };
  if (options.classes.empty()) {
    const std::map<int32_t, int32_t> chosen = classes_by_code(classes);
    for (const auto& [code, count] : data.points_by_code()) {
      if (code < 0 || chosen.contains(code)) continue;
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
  const bool with_noise = learns_noise(data, options, input, classes);
  for (ClassGroup& group : classes) {
    if (group.name.empty() && old_class(group) != known.end()) group.name = old_class(group)->name;
    const bool generated =
        with_noise &&
        (std::ranges::count(noise_codes, group.codes[0]) > 0 ||
         (options.augmentation.scenes > 0 && std::ranges::count(generated_codes, group.codes[0]) > 0));
    if (points_of(data, group) > 0 || generated || data.is_in_a_set(group.codes[0])) continue;
    context.warn(
        fmt::format("class {}{}{} has no points in the training files, so the model will not learn it",
                    fmt::join(group.codes, "+"), group.name.empty() ? "" : " ", group.name));
  }
  if (classes.size() < 2) {
    fail(ErrorCode::invalid_file, "training needs two classes or more, and the files' labels give {}",
         classes.empty() ? "none" : fmt::format("only code {}", classes[0].codes[0]));
  }
  for (const int32_t code : noise_codes) {
    if (with_noise && !classes_by_code(classes).contains(code))
      classes.push_back({{code}, code == low_noise_code ? "low noise" : "high noise"});
  }
  return classes;
}

std::vector<int32_t> codes_of(const std::vector<ClassInfo>& classes) {
  std::vector<int32_t> codes(classes.size());
  std::ranges::transform(classes, codes.begin(), &ClassInfo::code);
  return codes;
}

}  // namespace

ModelInfo choose_input(Context& context, const std::vector<LabelledFile>& files,
                       const TrainingOptions& options) {
  ModelInfo input = options.from ? options.from->info() : ModelInfo{.features = options.features};
  if (!options.from && options.architecture == Architecture::airborne) {
    input = {.cell = airborne_cell, .features = airborne::input_features()};
  }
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
  const int64_t count = std::ssize(files) + std::ssize(options.validation);
  for (int64_t index = 0; index < count; ++index) {
    state_of(context).report_progress(index, count);
    const bool validates = index >= std::ssize(files);
    data->add(context, validates ? options.validation[index - files.size()] : files[index], options,
              validates);
  }
  data->divide(choose_classes(state_of(context), *data, options, input), options.hold_out);
  data->weigh(options.code_weights);
  if (data->validation_squares().empty() && options.hold_out > 0) {
    state_of(context).warn(
        "the data is too small to hold an area out, so there is no validation and the last model is kept");
  }
  return data;
}

TrainingState first_state(Context& context, const TrainingData& data, const TrainingOptions& options,
                          ModelInfo input) {
  input.classes.clear();
  for (const ClassGroup& group : data.classes()) input.classes.push_back({group.codes[0], group.name});
  if (!options.from && !airborne::is_airborne(input)) data.standardize(input.features);
  if (!airborne::is_airborne(input)) data.note_ranges(input.features);
  TrainingState state{options.from ? continued_network(*network_of(*options.from), input)
                                   : new_network(input, options)};
  if (options.from && options.from->info().classes.empty()) {
    state_of(context).warn("the model is a backbone, so it gets a new head");
  } else if (options.from && !same_codes(options.from->info().classes, input.classes)) {
    state_of(context).warn(
        fmt::format("the model has the class codes {} and this training has {}, so it gets a new head",
                    codes_of(options.from->info().classes), codes_of(input.classes)));
  }

  // The limits must suit the data as it is, and thinned samples would lower them.
  Backend& backend = state_of(context).backend();
  const Threads& threads = state_of(context).threads;
  ModelInfo& model = state.network.info;
  if (!options.neighbor_limits.empty()) model.neighbor_limits = options.neighbor_limits;
  Augmentation unthinned = options.augmentation;
  unthinned.thinning = 1;
  unthinned.scenes = 0;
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
  state.samples_per_step = std::clamp<int64_t>(
      (options.points_per_step * trial_samples + points / 2) / points, 1, max_samples_per_step);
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
    plan.ignored_points += data.label_of(code) < 0 ? count : 0;
  return plan;
}

}  // namespace kpconv
