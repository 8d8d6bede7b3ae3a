#include <fmt/ranges.h>

#include <chrono>
#include <numeric>

#include <kpconv/error.hpp>
#include <kpconv/survey.hpp>
#include <kpconv/training.hpp>

#include "commands.hpp"
#include "describe.hpp"
#include "device.hpp"
#include "lists.hpp"
#include "messages.hpp"
#include "model_options.hpp"
#include "reading.hpp"
#include "system.hpp"

namespace kpconv::cli {
namespace {

namespace fs = std::filesystem;

std::vector<LabelledFile> labelled_files(const std::vector<std::string>& paths, const ReadOptions& reading) {
  std::vector<LabelledFile> files;
  for (const fs::path& path : find_clouds({paths.begin(), paths.end()})) files.push_back({path, {}, reading});
  return files;
}

/// Takes the items such as "1=1|5" out of a list of `--map`.
std::map<std::int32_t, std::vector<std::int32_t>> take_sets(std::string& list) {
  constexpr const char* option = "--map";
  std::map<std::int32_t, std::vector<std::int32_t>> sets;
  std::vector<std::string> others;
  for (const std::string& item : split_list(list, ',', option)) {
    const std::vector<std::string> sides = split_list(item, '=', option);
    if (sides.size() != 2 || sides[1].find('|') == std::string::npos) {
      others.push_back(item);
      continue;
    }
    std::vector<std::int32_t> set;
    for (const std::string& code : split_list(sides[1], '|', option))
      set.push_back(parse_number<std::int32_t>(code, option));
    for (const std::string& code : split_list(sides[0], '+', option))
      sets[parse_number<std::int32_t>(code, option)] = set;
  }
  list = fmt::to_string(fmt::join(others, ","));
  return sets;
}

/// "[FILES:]1=5,3+4=5,9=ignore,26=6|17", where FILES is a pattern for the name or the path.
void apply_map(const std::string& text, std::vector<LabelledFile>& files,
               std::vector<LabelledFile>& validation) {
  constexpr const char* option = "--map";
  const size_t colon = text.rfind(':');
  const std::string pattern = colon == std::string::npos ? "*" : text.substr(0, colon);
  std::string items = text.substr(colon + 1);
  const auto sets = take_sets(items);
  const std::map<std::int32_t, std::int32_t> recode = parse_recoding(items, "ignore");
  if (recode.empty() && sets.empty()) throw WrongCall(fmt::format("{}: '{}' replaces no code", option, text));
  bool matched = false;
  for (std::vector<LabelledFile>* list : {&files, &validation}) {
    for (LabelledFile& file : *list) {
      const auto matches = [&](const fs::path& name) {
        return name == pattern || matches_pattern(name.string(), pattern);
      };
      if (!matches(file.path) && !matches(file.path.filename())) continue;
      matched = true;
      for (const auto& [from, to] : recode) {
        file.recode[from] = to;
        file.one_of.erase(from);
      }
      for (const auto& [from, set] : sets) file.one_of[from] = set;
    }
  }
  if (!matched) throw WrongCall(fmt::format("{}: no input matches '{}'", option, pattern));
}

Architecture parse_architecture(const std::string& name) {
  const std::map<std::string, Architecture> known = {
      {"rigid", Architecture::rigid},     {"deformable", Architecture::deformable},
      {"kpconvd", Architecture::kpconvd}, {"kpconvx", Architecture::kpconvx},
      {"terrain", Architecture::terrain}, {"airborne", Architecture::airborne}};
  if (known.contains(name)) return known.at(name);
  throw WrongCall(fmt::format(
      "--architecture: '{}' is not rigid, terrain, airborne, deformable, kpconvd or kpconvx", name));
}

TrainingOptions parse_options(const TrainArguments& arguments) {
  TrainingOptions options{
      .classes = parse_classes(arguments.classes),
      .ignored_codes = parse_numbers<std::int32_t>(arguments.ignored, "--ignore"),
      .features = parse_features(arguments.features),
      .neighbor_limits = parse_numbers<int>(arguments.neighbor_limits, "--neighbor-limits"),
      .architecture = parse_architecture(arguments.architecture),
      .restart = arguments.restart};
  name_las_classes(options.classes);
  for (const std::string& item : split_list(arguments.weights, ',', "--weights")) {
    const std::vector<std::string> sides = split_list(item, '=', "--weights");
    if (sides.size() != 2) throw WrongCall(fmt::format("--weights: '{}' is not CODE=WEIGHT", item));
    options.code_weights[parse_number<std::int32_t>(sides[0], "--weights")] =
        parse_number<double>(sides[1], "--weights");
  }
  const auto set = [&]<class Number>(const char* option, Number& value) {
    const std::string& text = arguments.numbers.at(option);
    if (!text.empty()) value = parse_number<Number>(text, option);
  };
  set("--hold-out", options.hold_out);
  set("--minutes", options.minutes);
  set("--checkpoint-seconds", options.checkpoint_seconds);
  set("--width", options.width);
  set("--depth", options.depth);
  set("--levels", options.levels);
  set("--most-channels", options.most_channels);
  set("--seed", options.seed);
  set("--points-per-step", options.points_per_step);
  set("--weight-decay", options.weight_decay);
  set("--balance", options.balance);
  set("--scale", options.augmentation.scale);
  set("--stretch", options.augmentation.stretch);
  set("--noise", options.augmentation.noise);
  set("--thinning", options.augmentation.thinning);
  set("--tilt", options.augmentation.tilt);
  set("--warp", options.augmentation.warp);
  set("--halls", options.augmentation.halls);
  set("--houses", options.augmentation.houses);
  set("--outliers", options.augmentation.outliers);
  set("--scenes", options.augmentation.scenes);
  // For these, the library takes 0 to mean that they were left out.
  const auto set_positive = [&]<class Number>(const char* option, Number& value) {
    value = parse_positive<Number>(arguments.numbers.at(option), option);
  };
  set_positive("--steps", options.steps);
  set_positive("--cell", options.cell);
  set_positive("--radius", options.input_radius);
  set_positive("--learning-rate", options.learning_rate);
  return options;
}

void print_plan(const TrainingPlan& plan) {
  print_model(plan.model);
  const auto total = static_cast<double>(
      std::accumulate(plan.class_points.begin(), plan.class_points.end(), plan.ignored_points));
  const auto print_count = [&](const std::string& name, std::int64_t count) {
    result("  {:<24} {:>12} {:6.1f}%", name, count, 100 * static_cast<double>(count) / total);
  };
  for (size_t i = 0; i < plan.classes.size(); ++i)
    print_count(class_text(plan.classes[i]), plan.class_points[i]);
  if (plan.ignored_points > 0) print_count("ignored", plan.ignored_points);
  if (plan.held_out > 0) result("Held out          {:.1f}% of the labelled points", 100 * plan.held_out);
  result("Samples per step  {}", plan.samples_per_step);
  if (plan.first_step > 0) say("Resuming after step {}", plan.first_step);
}

/// A bar on a terminal, and a line that stays for each tenth of the run and each half minute.
class ProgressPrinter {
 public:
  bool operator()(const TrainingProgress& progress) {
    loss_ += (progress.loss - loss_) / std::min(++steps_, 20.0);
    std::string line = fmt::format("Step {}: loss {:.3f}, {:.0f} points/s, {} left", progress.step, loss_,
                                   progress.points_per_second, duration_text(progress.seconds_left));
    if (progress.validation) {
      line += fmt::format("; mean IoU {:.1f}{}", 100 * progress.validation->mean_iou,
                          progress.best ? ", the best so far" : "");
      std::vector<std::string> ious;
      for (const ClassScore& entry : progress.validation->classes) {
        if (!std::isnan(entry.iou))
          ious.push_back(fmt::format("{}: {:.1f}", entry.group.codes[0], 100 * entry.iou));
      }
      line += fmt::format(" ({})", fmt::join(ious, ", "));
    }
    if (progress.validation || progress.best || steps_ == 1 ||
        Clock::now() - printed_ > std::chrono::seconds(30)) {
      say("{}", line);
      printed_ = Clock::now();
    } else {
      show_progress(std::lround(1000 * progress.done), 1000, 12, line);
    }
    return !interrupted();
  }

 private:
  using Clock = std::chrono::steady_clock;

  double steps_ = 0;
  double loss_ = 0;
  Clock::time_point printed_;
};

void print_result(const TrainingResult& trained, const fs::path& model) {
  if (trained.validation) {
    result("");
    print_scores(*trained.validation);
    result("\nMean IoU {:.1f}%, over {} validation points", 100 * trained.validation->mean_iou,
           trained.validation->scored_points);
    for (size_t i = 0; i < trained.validation->classes.size(); ++i) {
      const ClassScore& now = trained.validation->classes[i];
      const std::string name = class_text(now.group);
      if (now.truth == 0) {
        result("The validation has no point of class {}, so the scores leave it out", name);
      } else if (trained.before) {
        result("Class {}: IoU {:.1f}% before, {:.1f}% after", name, 100 * trained.before->classes[i].iou,
               100 * now.iou);
      }
      if (now.truth > 0 && now.correct == 0)
        result("The model finds no point of class {}: its IoU is 0", name);
    }
  }
  const TrainingFiles beside = training_files(model);
  result("Wrote {}, the model of step {} of {}, with {} and {}", model.string(), trained.best_step,
         trained.steps, beside.log.string(), beside.curves.string());
}

}  // namespace

int run_train(const TrainArguments& arguments) {
  TrainingOptions options = parse_options(arguments);
  const ReadOptions reading = read_options(arguments.reading);
  std::vector<LabelledFile> files = labelled_files(arguments.inputs, reading);
  options.validation = labelled_files(arguments.validation, reading);
  for (const std::string& map : arguments.maps) apply_map(map, files, options.validation);

  std::vector<fs::path> read = arguments.from.empty() ? std::vector<fs::path>() : model_files(arguments.from);
  for (const std::vector<LabelledFile>* list : {&files, &options.validation}) {
    for (const LabelledFile& file : *list) read.push_back(file.path);
  }
  const TrainingFiles beside = training_files(arguments.output);
  check_outputs(read, {arguments.output, beside.log, beside.curves, beside.checkpoint});
  if (!arguments.from.empty()) {
    options.from = arguments.from == "default" && !fs::exists(arguments.from) ? Model::load()
                                                                              : Model::load(arguments.from);
  }
  options.overwrite = arguments.overwrite;
  options.on_start = print_plan;
  options.on_step = ProgressPrinter();

  Context context = open_and_announce(arguments.device);
  int status = exit_success;
  without_interruption([&] {
    try {
      print_result(train(context, files, arguments.output, options), arguments.output);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::cancelled) throw;
      say("kpconv: {}", error.what());
      status = exit_failed_job;
    }
  });
  return status;
}

}  // namespace kpconv::cli
