#include <algorithm>
#include <cstring>

#include "c/handles.hpp"
#include "ops/arguments.hpp"

using namespace kpconv;
using namespace kpconv::c;

namespace {

/// Calls `visit` with each number that the two structs have in common.
template <class Visit>
void for_each_number(kpconv_training_options& in_c, TrainingOptions& options, const Visit& visit) {
  visit(in_c.cell, options.cell);
  visit(in_c.input_radius, options.input_radius);
  visit(in_c.width, options.width);
  visit(in_c.depth, options.depth);
  visit(in_c.levels, options.levels);
  visit(in_c.most_channels, options.most_channels);
  visit(in_c.hold_out, options.hold_out);
  visit(in_c.minutes, options.minutes);
  visit(in_c.steps, options.steps);
  visit(in_c.points_per_step, options.points_per_step);
  visit(in_c.learning_rate, options.learning_rate);
  visit(in_c.weight_decay, options.weight_decay);
  visit(in_c.balance, options.balance);
  visit(in_c.seed, options.seed);
  visit(in_c.checkpoint_seconds, options.checkpoint_seconds);
  visit(in_c.scale, options.augmentation.scale);
  visit(in_c.stretch, options.augmentation.stretch);
  visit(in_c.noise, options.augmentation.noise);
  visit(in_c.thinning, options.augmentation.thinning);
  visit(in_c.tilt, options.augmentation.tilt);
  visit(in_c.warp, options.augmentation.warp);
  visit(in_c.halls, options.augmentation.halls);
  visit(in_c.houses, options.augmentation.houses);
  visit(in_c.outliers, options.augmentation.outliers);
  visit(in_c.scenes, options.augmentation.scenes);
}

kpconv_training_options default_options() {
  kpconv_training_options in_c{};
  TrainingOptions defaults;
  for_each_number(in_c, defaults, [](auto& to, auto from) { to = from; });
  return in_c;
}

std::vector<LabelledFile> files_of(const kpconv_labelled_files* files) {
  return vector_of(files, "the files", [](const kpconv_labelled_file& given) {
    return LabelledFile{text(given.path, "a file's path"),
                        map_of(given.recode_from, given.recode_to, "recode_from and recode_to"),
                        reading_options(given.reading)};
  });
}

void add_label_sets(const kpconv_label_sets& sets, std::vector<LabelledFile>& files,
                    std::vector<LabelledFile>& validation) {
  for (const kpconv_label_set& set : vector_of(&sets, "the label sets")) {
    const int64_t count = std::ssize(files) + std::ssize(validation);
    require(set.file >= 0 && set.file < count, "a label set is for file {}, and there are {} files", set.file,
            count);
    LabelledFile& file = set.file < std::ssize(files) ? files[set.file] : validation[set.file - files.size()];
    file.one_of[set.code] = vector_of(&set.one_of, "the codes of a label set");
  }
}

TrainingOptions options_of(kpconv_training_options given) {
  TrainingOptions options{
      .classes = groups_of(&given.classes),
      .ignored_codes = vector_of(&given.ignored_codes, "the ignored codes"),
      .features = features_of(given.features),
      .neighbor_limits = vector_of(&given.neighbor_limits, "the neighbour limits"),
      .architecture = enum_of(given.architecture, Architecture::airborne, "architecture"),
      .validation = files_of(&given.validation),
      .code_weights = map_of(given.weighted_codes, given.code_weights, "weighted_codes and code_weights"),
      .restart = given.restart != 0,
      .overwrite = given.overwrite != 0};
  for_each_number(given, options, [](auto from, auto& to) { to = from; });
  if (given.from_model != nullptr) options.from = given.from_model->model;
  return options;
}

kpconv_training_plan plan_of(Storage& storage, const TrainingPlan& plan) {
  return {&storage.keep(storage.model_info(plan.model)),
          storage.list<kpconv_class_groups>(plan.classes,
                                            [&](const ClassGroup& group) { return storage.group(group); }),
          storage.list<kpconv_int64s>(plan.class_points),
          plan.ignored_points,
          plan.held_out,
          plan.samples_per_step,
          plan.first_step};
}

kpconv_training_progress progress_of(Storage& storage, const TrainingProgress& progress) {
  return {progress.step,         progress.done,
          progress.loss,         progress.points_per_second,
          progress.seconds_left, storage.optional_scores(progress.validation),
          progress.best};
}

}  // namespace

kpconv_status kpconv_suggest_cell(kpconv_context* context, const kpconv_matrix* points, double* cell) {
  return guarded([&] {
    required(cell, "the place for the cell") =
        suggest_cell(InUse(context), view<double>(points, "the points"));
  });
}

kpconv_status kpconv_training_options_init(kpconv_training_options* options, size_t size) {
  return guarded([&] {
    check_options_size(size);
    kpconv_training_options defaults = default_options();
    defaults.size = size;
    std::memset(&required(options, "the options"), 0, size);
    std::memcpy(options, &defaults, std::min(size, sizeof defaults));
  });
}

kpconv_status kpconv_train(kpconv_context* context, const kpconv_labelled_files* files,
                           const char* model_path, const kpconv_training_options* options,
                           const kpconv_training_result** result) {
  return give_result(result, [&](Storage& storage) {
    InUse call(context);
    const auto given = read_options(options, default_options());
    TrainingOptions chosen = options_of(given);
    chosen.on_start = [&](const TrainingPlan& plan) {
      // From here on it stops only between steps, where it can save a checkpoint.
      call.polling.disable();
      Storage shown;
      call.session->notify(given.on_start, &shown.keep(plan_of(shown, plan)));
    };
    chosen.on_step = [&](const TrainingProgress& progress) {
      Storage shown;
      return call.session->notify(given.on_step, &shown.keep(progress_of(shown, progress)));
    };
    const std::string path = text(model_path, "the model's path");
    std::vector<LabelledFile> labelled = files_of(files);
    add_label_sets(given.label_sets, labelled, chosen.validation);
    const TrainingResult trained = train(call, labelled, path, chosen);
    const TrainingFiles beside = training_files(path);
    return kpconv_training_result{trained.best_step,
                                  trained.steps,
                                  storage.optional_scores(trained.validation),
                                  storage.text(beside.log),
                                  storage.text(beside.curves),
                                  storage.optional_scores(trained.before)};
  });
}
