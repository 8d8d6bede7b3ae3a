#include <algorithm>
#include <chrono>
#include <cmath>

#include "core/fail.hpp"
#include "io/outputs.hpp"
#include "net/file/model_file.hpp"
#include "net/graph/validation.hpp"
#include "train/learner.hpp"
#include "train/options.hpp"
#include "train/plan.hpp"
#include "train/validation.hpp"

namespace kpconv {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr double fresh_rate = 0.01;
constexpr double continued_rate = 0.002;
constexpr double log_entries = 100;
constexpr double validations = 10;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

void write_text(const fs::path& path, const std::string& text) {
  OutputFile file(path);
  file.write(std::as_bytes(std::span(text)));
  file.commit();
}

/// A run that began before there were outliers goes on without them.
Augmentation augmentation_of(const Metadata& job, const TrainingOptions& options) {
  Augmentation augmentation = options.augmentation;
  if (!job.contains("outliers")) augmentation.outliers = 0;
  return augmentation;
}

class Run {
 public:
  Run(Context& context, const TrainingData& data, TrainingState state, const TrainingOptions& options,
      fs::path model)
      : context_(context),
        data_(data),
        state_(std::move(state)),
        options_(options),
        model_(std::move(model)),
        files_(training_files(model_)),
        sampler_(data, state_.network, augmentation_of(state_.job, options), options.seed),
        learner_(state_of(context).backend(), state_.network, state_.optimizer),
        earlier_seconds_(state_.seconds) {}

  TrainingResult finish() {
    Clock::time_point saved = Clock::now();
    for (std::vector<Samples> passes = draw(state_.step + 1); done() < 1;) {
      const TrainingProgress progress = step(passes);
      const bool stops = options_.on_step && !options_.on_step(progress) && done() < 1;
      if (stops || seconds_since(saved) >= options_.checkpoint_seconds) {
        save_checkpoint();
        saved = Clock::now();
      }
      if (stops) {
        fail(ErrorCode::cancelled, "training stopped after step {}; repeat the command{} to resume from {}",
             state_.step, options_.restart ? " without --restart" : "", files_.checkpoint.string());
      }
    }
    const Model best = make_model(std::make_shared<Network>(with(state_.best)));
    best.save(model_);
    write_history();
    TrainingResult result{best, state_.best_step, state_.step};
    const auto scores_of = [&](const Model& model) {
      return options_.validation.empty() ? validate(*network_of(model))
                                         : score_files(context_, model, options_, data_.classes());
    };
    result.validation = scores_of(best);
    if (options_.from && options_.from->info().task == Task::segmentation) {
      Network earlier = *network_of(*options_.from);
      if (earlier.info.neighbor_limits.empty()) earlier.info.neighbor_limits = best.info().neighbor_limits;
      result.before = scores_of(make_model(std::make_shared<Network>(std::move(earlier))));
    }
    std::error_code ignored;
    fs::remove(files_.checkpoint, ignored);
    return result;
  }

 private:
  std::vector<Samples> draw(int64_t step) {
    Backend& backend = state_of(context_).backend();
    if (backend.memory() == Memory::device && !host_)
      host_.emplace(ContextOptions{.device = "cpu", .threads = context_.threads()});
    Backend& host = host_ ? state_of(*host_).backend() : backend;
    std::vector<Samples> passes;
    for (const RawSamples& raw :
         sampler_.draw(state_of(context_).threads, step, static_cast<int>(state_.samples_per_step))) {
      passes.emplace_back(host, raw, state_.network.info);
      if (host_) passes.back().move_to(backend, host, state_.network);
    }
    return passes;
  }

  double done() const {
    if (options_.steps > 0) return static_cast<double>(state_.step) / static_cast<double>(options_.steps);
    return std::min(1.0, state_.seconds / (60 * options_.minutes));
  }

  /// Learns from `passes`, and replaces them with the next step's samples.
  TrainingProgress step(std::vector<Samples>& passes) {
    const double before = done();
    const double usual_rate = options_.from ? continued_rate : fresh_rate;
    const double rate =
        (options_.learning_rate > 0 ? options_.learning_rate : usual_rate) * scheduled_rate(before);
    double points = 0;
    for (const Samples& samples : passes) points += static_cast<double>(samples.points.rows());
    learner_.step(passes, ++state_.step, {rate, options_.weight_decay, options_.balance, !options_.from});
    // A GPU is still at work while these are drawn.
    passes.clear();
    passes = draw(state_.step + 1);
    TrainingProgress progress{.step = state_.step, .loss = learner_.loss()};
    if (!std::isfinite(progress.loss)) diverged(fmt::format("the loss is {}", progress.loss));

    const double own_seconds = seconds_since(start_);
    state_.seconds = earlier_seconds_ + own_seconds;
    state_.points += points;
    state_.loss_sum += progress.loss;
    own_points_ += points;
    progress.done = done();
    progress.points_per_second = own_points_ / own_seconds;
    progress.seconds_left =
        options_.steps > 0 ? own_seconds / ++own_steps_ * static_cast<double>(options_.steps - state_.step)
                           : 60 * options_.minutes * (1 - progress.done);
    const auto crosses = [&](double parts) {
      return std::floor(parts * progress.done) > std::floor(parts * before);
    };
    if (crosses(log_entries) || crosses(validations)) {
      const auto steps = static_cast<double>(state_.step);
      const double since = steps - (state_.log.empty() ? 0 : state_.log.back().step);
      state_.log.push_back(
          {steps, state_.seconds, state_.points, rate, std::exchange(state_.loss_sum, 0) / since});
    }
    if (crosses(validations)) keep_if_best(progress);
    return progress;
  }

  [[noreturn]] void diverged(const std::string& symptom) const {
    fail(ErrorCode::model_mismatch,
         "{} at step {}: the learning rate may be too high, or an input feature far too large{}", symptom,
         state_.step,
         state_.best_step == 0 || state_.replaces_model != 0
             ? ""
             : fmt::format("; {} holds the model of step {}", model_.string(), state_.best_step));
  }

  Network with(const std::map<std::string, Tensor>& tensors) const {
    Network network = state_.network;
    network.tensors = tensors;
    complete_network(network);
    return network;
  }

  void fetch_weights() {
    for (auto& [name, tensor] : learner_.tensors()) {
      if (!std::ranges::all_of(tensor.values, [](float value) { return std::isfinite(value); })) {
        diverged(fmt::format("tensor '{}' is not finite", name));
      }
      state_.network.tensors.at(name) = std::move(tensor);
    }
  }

  std::optional<Scores> validate(const Network& network) const {
    if (data_.validation_squares().empty()) return {};
    return score_squares(context_, network, data_, sampler_);
  }

  void keep_if_best(TrainingProgress& progress) {
    fetch_weights();
    progress.validation = validate(state_.network);
    double iou = 0;
    if (progress.validation) {
      state_.log.back().ious = {progress.validation->mean_iou};
      // A class that the validation lacks would make the mean jump whenever one point is taken for it.
      for (const ClassScore& entry : progress.validation->classes) {
        state_.log.back().ious.push_back(entry.iou);
        iou += entry.truth > 0 ? entry.iou : 0;
      }
    }
    progress.best = iou >= state_.best_iou;
    if (progress.best) {
      state_.best = state_.network.tensors;
      state_.best_iou = iou;
      state_.best_step = state_.step;
      if (state_.replaces_model == 0) write_model_file(state_.network, model_);
    }
    write_history();
  }

  void write_history() const {
    write_text(files_.log, log_as_csv(state_.log, state_.network.info.classes));
    write_text(files_.curves, log_as_svg(state_.log, state_.network.info.classes));
  }

  void save_checkpoint() {
    fetch_weights();
    state_.optimizer = learner_.optimizer_state();
    write_training_checkpoint(state_, files_.checkpoint);
    write_history();
  }

  Context& context_;
  const TrainingData& data_;
  TrainingState state_;
  const TrainingOptions& options_;
  fs::path model_;
  TrainingFiles files_;
  Sampler sampler_;
  Learner learner_;
  std::optional<Context> host_;  ///< Prepares samples beside a GPU.

  double earlier_seconds_;
  // Since this call's first step.
  Clock::time_point start_ = Clock::now();
  double own_points_ = 0;
  double own_steps_ = 0;
};

/// In format 1, a checkpoint's name replaced any extension of its model's.
void adopt_checkpoint(const fs::path& model, const fs::path& checkpoint, const Metadata& job) try {
  const fs::path former = fs::path(model).replace_extension(".checkpoint");
  read_training_checkpoint(former, job);
  std::error_code ignored;
  fs::rename(former, checkpoint, ignored);
} catch (const Error& error) {
  // Any other means that there is none of this job.
  if (error.code() == ErrorCode::out_of_memory) throw;
}

}  // namespace

TrainingFiles training_files(const fs::path& model) {
  // In "run_lr0.01", what follows the dot is part of the name.
  const fs::path stem = model.extension() == ".safetensors" ? fs::path(model).replace_extension() : model;
  const auto beside = [&](const char* ending) { return fs::path(stem).concat(ending); };
  return {beside(training_log_suffix), beside(".curves.svg"), beside(".checkpoint")};
}

TrainingResult train(Context& context, const std::vector<LabelledFile>& files, const fs::path& model,
                     const TrainingOptions& options) try {
  check_options(files, options);
  const auto [log, curves, checkpoint] = training_files(model);
  remove_leftovers({model, log, curves, checkpoint});
  // Fails now, and not after the work, if the model cannot be written.
  static_cast<void>(OutputFile(model));
  std::error_code ignored;
  const bool replaces = fs::exists(model, ignored) && fs::file_size(model, ignored) > 0;
  require(!replaces || looks_like_safetensors(InputFile(model)),
          "the output {} exists and is no model; choose another name", model.string());
  const Metadata job = describe_job(files, options);
  std::optional<TrainingState> state;
  if (!options.restart && !fs::exists(checkpoint, ignored)) adopt_checkpoint(model, checkpoint, job);
  if (!options.restart && fs::exists(checkpoint, ignored)) state = read_training_checkpoint(checkpoint, job);

  const bool resumes = state.has_value();
  // Where nothing is signed, this job's checkpoint is the record of the files beside it.
  const bool vouched = resumes && !is_signed(checkpoint);
  const bool is_checkpoint = fs::exists(checkpoint, ignored) && looks_like_safetensors(InputFile(checkpoint));
  const OutputGuard guard("model", {model, log, curves}, options.overwrite || vouched);
  const OutputGuard checkpoint_guard("model", {checkpoint}, options.overwrite || is_checkpoint);
  const ModelInfo input = resumes ? state->network.info : choose_input(context, files, options);
  const auto data = read_data(context, files, options, input, fs::absolute(model).parent_path());
  if (!resumes) {
    state = first_state(context, *data, options, input);
    state->replaces_model = replaces ? 1 : 0;
  }
  require(std::ranges::equal(
              data->classes(), state->network.info.classes, {},
              [](const ClassGroup& group) { return group.codes[0]; }, &ClassInfo::code),
          "the files' classes have changed since {} was written; restart (--restart)", checkpoint.string());
  if (!resumes) state->job = job;
  if (options.on_start) options.on_start(describe_plan(*data, *state));
  return Run(context, *data, std::move(*state), options, model).finish();
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "out of memory while training {}", model.string());
}

}  // namespace kpconv
