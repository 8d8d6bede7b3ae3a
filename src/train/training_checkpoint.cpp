#include "train/training_checkpoint.hpp"

#include <fmt/ranges.h>

#include <bit>
#include <charconv>

#include "core/fail.hpp"
#include "core/reading.hpp"
#include "io/bytes.hpp"
#include "io/read_options.hpp"
#include "net/file/model_file.hpp"

namespace kpconv {
namespace {

constexpr const char* format_version = "1";
constexpr size_t log_columns = 5;

template <class State, class Visit>
void for_each_number(State& state, const Visit& visit) {
  visit("replaces_model", state.replaces_model);
  visit("samples_per_step", state.samples_per_step);
  visit("step", state.step);
  visit("seconds", state.seconds);
  visit("points", state.points);
  visit("loss_sum", state.loss_sum);
  visit("best_step", state.best_step);
  visit("best_iou", state.best_iou);
}

/// A line of numbers for each entry.
std::string log_text(const std::vector<LogEntry>& log) {
  std::string text;
  for (const LogEntry& entry : log) {
    text += fmt::format("{} {} {} {} {}", entry.step, entry.seconds, entry.points, entry.rate, entry.loss);
    for (const double iou : entry.ious) text += fmt::format(" {}", iou);
    text += '\n';
  }
  return text;
}

class StateReader {
 public:
  StateReader(const std::filesystem::path& path, const Metadata& metadata)
      : path_(path), metadata_(metadata) {}

  void expect(bool condition, std::string_view part) const {
    if (condition) return;
    fail(ErrorCode::invalid_file,
         "{} is no whole training checkpoint: its '{}' is missing or damaged; delete it or restart",
         path_.string(), part);
  }

  const std::string& text(const char* key) const {
    expect(metadata_.contains(key), key);
    return metadata_.at(key);
  }

  template <class Number>
  void number(const char* key, Number& value) const {
    const std::string& digits = text(key);
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    expect(error == std::errc() && *end == 0 && value >= 0 && static_cast<double>(value) < 1e18, key);
  }

  std::vector<LogEntry> log(size_t classes) const {
    const std::string& lines = text("log");
    std::vector<LogEntry> log;
    std::vector<double> row;
    for (const char *next = lines.data(), *last = next + lines.size(); next < last;) {
      const auto [end, error] = std::from_chars(next, last, row.emplace_back());
      expect(error == std::errc(), "log");
      next = end + 1;
      if (*end == ' ') continue;
      expect(row.size() == log_columns || row.size() == log_columns + 1 + classes, "log");
      log.push_back({row[0], row[1], row[2], row[3], row[4], {row.begin() + log_columns, row.end()}});
      row.clear();
    }
    return log;
  }

 private:
  const std::filesystem::path& path_;
  const Metadata& metadata_;
};

template <class Value>
void put(std::map<std::string, Value>& all, const std::string& prefix,
         const std::map<std::string, Value>& part) {
  for (const auto& [name, value] : part) all[prefix + name] = value;
}

/// Files are known by their name and size, so that the data may move.
std::string describe_files(const std::vector<LabelledFile>& files) {
  std::string text;
  for (const LabelledFile& file : files) {
    text += fmt::format("{:?} {} {} {};", file.path.filename().string(), InputFile(file.path).size(),
                        file.recode, text_of(file.reading));
    if (!file.one_of.empty()) text += fmt::format("{};", file.one_of);
  }
  return text;
}

/// Correcting labels leaves a LAS file's size as it was.
std::string digest_of(const std::filesystem::path& path) {
  constexpr uint64_t piece = 1 << 22;
  const InputFile file(path);
  size_t digest = 0;
  for (uint64_t at = 0; at < file.size(); at += piece)
    digest = 31 * digest +
             std::hash<std::string_view>()(io::as_text(file.read(at, std::min(piece, file.size() - at))));
  return fmt::format("{:x};", digest);
}

TrainingState read_state(const std::filesystem::path& path, const Metadata& job) {
  Appendix appendix;
  TrainingState state{.network = read_model_file(path, &appendix), .job = job};
  const StateReader reader(path, appendix.metadata);
  if (reader.text("version") != format_version) {
    fail(ErrorCode::unsupported,
         "{} is a checkpoint of format {}, which kpconv {} does not know; a newer version may", path.string(),
         reader.text("version"), version());
  }
  // A setting that is newer than the checkpoint is not in it, and stays out, so that the run ends as it
  // began.
  std::erase_if(state.job,
                [&](const auto& entry) { return !appendix.metadata.contains("job/" + entry.first); });
  for (const auto& [setting, value] : job) {
    const auto stored = appendix.metadata.find("job/" + setting);
    require(stored == appendix.metadata.end() || stored->second == value,
            "{} is the checkpoint of a job that differs in its {}; repeat that job's command to resume it, "
            "or restart (--restart)",
            path.string(), setting);
  }
  for_each_number(state, [&](const char* key, auto& value) { reader.number(key, value); });
  reader.expect(state.samples_per_step >= 1 && state.samples_per_step <= max_samples_per_step,
                "samples_per_step");
  reader.expect(!state.network.info.neighbor_limits.empty(), "neighbor_limits");
  state.log = reader.log(state.network.info.classes.size());
  for (auto& [name, tensor] : appendix.tensors) {
    (name.starts_with("best/") ? state.best[name.substr(5)] : state.optimizer[name]) = std::move(tensor);
  }
  reader.expect(!state.optimizer.empty(), "first_moment");
  reader.expect(state.best.empty() == (state.best_step == 0), "best");
  if (!state.best.empty()) {
    Network best = state.network;
    best.tensors = state.best;
    completed(std::move(best), path);
  }
  return state;
}

}  // namespace

Metadata describe_job(const std::vector<LabelledFile>& files, const TrainingOptions& options) {
  std::string classes;
  for (const ClassGroup& group : options.classes) classes += fmt::format("{} {:?};", group.codes, group.name);
  std::string features;
  for (const InputFeature& feature : options.features)
    features += fmt::format("{:?} {} {};", feature.name, feature.scale, feature.offset);
  const Augmentation& maximum = options.augmentation;
  Metadata job{
      {"training files", describe_files(files)},
      {"validation", fmt::format("{} {}", options.hold_out, describe_files(options.validation))},
      {"classes", fmt::format("{} {}", classes, options.ignored_codes)},
      {"features", features},
      {"cell", fmt::to_string(options.cell)},
      {"input radius", fmt::to_string(options.input_radius)},
      {"neighbour limits", fmt::to_string(options.neighbor_limits)},
      {"architecture",
       options.from ? fmt::format("from {:x}", weights_digest(*network_of(*options.from)))
                    : fmt::format("{} {} {} {} {}", static_cast<int>(options.architecture), options.width,
                                  options.depth, options.levels, options.most_channels)},
      {"length", options.steps > 0 ? fmt::format("{} steps", options.steps)
                                   : fmt::format("{} minutes", options.minutes)},
      {"points per step", fmt::to_string(options.points_per_step)},
      {"learning rate", fmt::to_string(options.learning_rate)},
      {"weight decay", fmt::to_string(options.weight_decay)},
      {"balance", fmt::to_string(options.balance)},
      {"weights of codes", fmt::format("{}", options.code_weights)},
      {"augmentation", fmt::format("{} {} {} {} {} {} {}", maximum.scale, maximum.stretch, maximum.noise,
                                   maximum.thinning, maximum.tilt, maximum.warp, maximum.halls)},
      {"houses", fmt::to_string(maximum.houses)},
      {"outliers", fmt::to_string(maximum.outliers)},
      {"scenes", fmt::to_string(maximum.scenes)},
      {"seed", fmt::to_string(options.seed)}};
  for (const std::vector<LabelledFile>* list : {&files, &options.validation}) {
    for (const LabelledFile& file : *list)
      job[fmt::format("file {:?}", file.path.filename().string())] += digest_of(file.path);
  }
  return job;
}

void write_training_checkpoint(const TrainingState& state, const std::filesystem::path& path) {
  Appendix appendix{.metadata = {{"version", format_version}, {"log", log_text(state.log)}}};
  for_each_number(state,
                  [&](const char* key, auto value) { appendix.metadata[key] = fmt::to_string(value); });
  put(appendix.metadata, "job/", state.job);
  put(appendix.tensors, "", state.optimizer);
  put(appendix.tensors, "best/", state.best);
  write_model_file(state.network, path, appendix);
}

TrainingState read_training_checkpoint(const std::filesystem::path& path, const Metadata& job) {
  return while_reading(path, [&] { return read_state(path, job); });
}

}  // namespace kpconv
