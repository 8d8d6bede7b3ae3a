/// `segment_files`. A file's turn reads it and the others that reach its squares, labels those squares, and
/// reads it again to write it. So each square is labelled once, from all its points.

#include <kpconv/survey.hpp>

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "core/fail.hpp"
#include "net/model_file.hpp"
#include "pipeline/survey/inputs.hpp"
#include "pipeline/survey/round.hpp"

namespace kpconv {
namespace {

namespace fs = std::filesystem;
using namespace survey;

/// Of a point's time, in sixths: reading it, labelling it, and reading it again to write it.
enum Effort { reading = 1, labelling = 3, writing = 2, all_effort = 6 };

struct File {
  SurveyFile paths;
  std::string stamp;
  Extent extent;
  int group = 0;
  std::string key;  ///< Names all that its output depends on.

  bool own = true;       ///< It belongs to this part of the survey.
  bool pending = false;  ///< It is still to be written.
  bool read = false;     ///< Or found to be unreadable.
  std::optional<ErrorCode> unreadable;
  std::set<Place> places;
  std::map<int, std::vector<Shelf::Item>> results;  ///< By batch.
  int64_t effort = 0;
  std::optional<FileReport> report;
};

/// Each file is opened several times, and its reader would say the same each time.
class WarningsOnce {
 public:
  explicit WarningsOnce(ContextOptions& options) : options_(options), usual_(options.on_warning) {
    options.on_warning = [this](const std::string& message) {
      if (usual_ && said_.insert(message).second) usual_(message);
    };
  }
  WarningsOnce(const WarningsOnce&) = delete;
  WarningsOnce& operator=(const WarningsOnce&) = delete;
  ~WarningsOnce() { options_.on_warning.swap(usual_); }

 private:
  ContextOptions& options_;
  std::function<void(const std::string&)> usual_;
  std::set<std::string> said_;
};

/// Runs an action, and returns what it throws if other files may still succeed.
std::optional<Error> attempt(const std::function<void()>& action) {
  try {
    action();
    return {};
  } catch (const std::bad_alloc&) {
    return Error(ErrorCode::out_of_memory, "out of memory");
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled || error.code() == ErrorCode::device_failure ||
        error.code() == ErrorCode::device_unavailable)
      throw;
    return error;
  }
}

fs::path folder_of(const fs::path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

class Job {
 public:
  Job(Context& context, const Model& model, const Survey& survey, const SurveyOptions& options)
      : state_(state_of(context)),
        options_(options),
        network_(network_of(model)),
        rules_(model.info(), options),
        records_(survey.records),
        inputs_(context, options, rules_, records_),
        shelf_(folder_of(survey.files[0].output)),
        store_(state_.threads, shelf_, grid_of(*network_, options.segment),
               std::ssize(field_features(model.info()))),
        files_(survey.files.size()) {
    for (size_t index = 0; index < files_.size(); ++index) files_[index].paths = survey.files[index];
  }

  std::vector<FileReport> run() {
    const std::vector<int> order = arrange();
    if (network_->info.neighbor_limits.empty()) estimate_limits();
    resume();
    report_progress();
    for (size_t next = 0; next < order.size();) {
      // Small files take their turn together, so that each device has a square.
      std::vector<int> turn;
      std::set<std::pair<int, Place>> squares;
      for (; next < order.size() && squares.size() <= state_.partners.size(); ++next) {
        File& file = files_[order[next]];
        if (file.pending) read(order[next]);
        if (!file.pending) continue;
        turn.push_back(order[next]);
        for (const Place& place : file.places) squares.emplace(file.group, place);
      }
      label(squares, {turn.begin(), turn.end()});
      for (const int index : turn) write(files_[index]);
      if (next < order.size()) piles_.erase(piles_.begin(), piles_.lower_bound(files_[order[next]].group));
    }
    report_progress();
    std::vector<FileReport> reports;
    for (const File& file : files_) {
      if (file.own && file.report) reports.push_back(*file.report);
    }
    return reports;
  }

 private:
  /// Measures all files, and returns those of this part in the order of work.
  std::vector<int> arrange() {
    std::vector<Box> boxes;
    std::vector<std::optional<Error>> errors;
    for (File& file : files_) {
      report_progress();
      file.stamp = stamp_of(file.paths.input);
      const bool may_join = files_.size() > 1 && options_.joining != Joining::none;
      errors.push_back(attempt([&] { file.extent = inputs_.extent(file.paths, file.stamp, may_join); }));
      boxes.push_back(file.extent.box);
    }
    const Layout layout = lay_out(boxes, options_.joining, [&](int index) {
      return inputs_.footprint(files_[index].paths, files_[index].stamp, network_->info.cell);
    });
    if (!layout.stacked.empty()) {
      const auto [above, below] = layout.stacked[0];
      state_.warn(fmt::format(
          "{} covers the same ground as {}, so they are labelled apart{}; '--join all' labels them as one "
          "cloud",
          files_[above].paths.input.string(), files_[below].paths.input.string(),
          layout.stacked.size() == 1 ? "" : fmt::format(", as are {} more", layout.stacked.size() - 1)));
    }
    std::vector<int> order;
    for (int64_t position = 0; position < std::ssize(files_); ++position) {
      const int index = layout.order[position];
      File& file = files_[index];
      file.group = layout.groups[index];
      file.own = file.pending = position * options_.parts / std::ssize(files_) == options_.part;
      if (file.own) order.push_back(index);
      if (const std::optional<Error>& error = errors[index]) give_up_reading(file, *error);
    }
    return order;
  }

  /// Where a file's points may matter. Headers round their bounds.
  Box reach_of(const File& file) const {
    return file.extent.box.widened(store_.grid().margin + network_->info.cell);
  }

  bool are_neighbors(const File& a, const File& b) const {
    return &a != &b && a.group == b.group && reach_of(a).meets(b.extent.box);
  }

  /// From the largest file, since a sliver at a survey's edge has few neighbours.
  void estimate_limits() {
    std::vector<int> by_size(files_.size());
    std::iota(by_size.begin(), by_size.end(), 0);
    std::ranges::stable_sort(by_size, std::greater(), [&](int index) { return files_[index].extent.points; });
    for (const int index : by_size) {
      LimitEstimate estimate(*network_);
      const std::optional<Error> error = attempt([&] {
        for (auto& [place, whole] : piles_of(index, [](const Place&) { return true; })) {
          store_.for_each_part(std::move(whole), [&](Pile pile) {
            add_to_estimate(state_, *network_, LoadedPile(store_, std::move(pile), network_->info).piece(),
                            estimate);
          });
        }
      });
      if (error) give_up_reading(files_[index], *error);
      if (error || estimate.empty()) continue;
      state_.warn(estimate.warning(files_[index].paths.input.string()));
      network_ = with_limits(*network_, estimate);
      return;
    }
  }

  void resume() {
    const std::string job =
        hashed(fmt::format("{} {} {} {} {}", version(), description_of(*network_), weights_digest(*network_),
                           settings_of(options_), static_cast<int>(state_.options.precision)));
    int64_t total = 0;
    for (File& file : files_) {
      if (!file.pending) continue;
      std::multiset<std::string> around;
      for (const File& other : files_) {
        if (are_neighbors(file, other)) around.insert(other.stamp);
      }
      file.key = hashed(fmt::format("{} {} {}", job, file.stamp, fmt::join(around, " ")));
      std::optional<FileReport> done =
          options_.restart ? std::nullopt : records_.report(file.paths, file.key);
      if (done) end(file, std::move(*done));
      if (!done) total += file.extent.points;
    }
    total_ = total;
    done_ = 0;
  }

  /// Reads a file into the wanted squares.
  Piles piles_of(int index, const std::function<bool(const Place&)>& wanted) {
    File& file = files_[index];
    Piles piles;
    const Box box = inputs_.read(file.paths, [&](int batch, int64_t points, View<const double> records) {
      store_.add(records, {index, batch}, store_.grid().size, wanted, piles);
      spend(file, reading * points);
    });
    if (!file.extent.box.empty() && !file.extent.box.widened(network_->info.cell).holds(box)) {
      state_.warn(file.paths.input.string() +
                  " has points outside the bounds in its header, which its neighbours' labels may miss");
    }
    return piles;
  }

  void read(int index) {
    File& file = files_[index];
    if (std::exchange(file.read, true)) return;
    if (file.pending) {
      const auto check = [&] { rules_.check_output(state_, inputs_.open(file.paths).header(), file.paths); };
      if (const std::optional<Error> error = attempt(check)) give_up(file, *error);
      if (!file.pending && file.extent.box.empty()) return;
    }
    const auto wanted = [&](const Place& place) {
      const GridSquare square{place, store_.grid().size};
      return file.pending || std::ranges::any_of(files_, [&](const File& other) {
               return other.pending && other.group == file.group && reach_of(other).meets(square);
             });
    };
    Piles found;
    if (const std::optional<Error> error = attempt([&] { found = piles_of(index, wanted); }))
      return give_up_reading(file, *error);
    for (auto& [place, pile] : found) {
      if (std::ranges::any_of(pile.runs, [](const Run& run) { return run.owned > 0; }))
        file.places.insert(place);
      Pile& all = piles_[file.group][place];
      all.square = pile.square;
      std::ranges::move(pile.runs, std::back_inserter(all.runs));
    }
  }

  /// Takes a square's pile, once all files that reach it are in it.
  Pile complete_pile(int group, const Place& place, std::set<int>& owners) {
    for (int index = 0; index < std::ssize(files_); ++index) {
      if (files_[index].group == group &&
          reach_of(files_[index]).meets(GridSquare{place, store_.grid().size}))
        read(index);
    }
    Pile pile = std::move(piles_[group][place]);
    piles_[group].erase(place);
    for (const Run& run : pile.runs) {
      if (files_[run.source.file].places.erase(place) > 0) owners.insert(run.source.file);
    }
    // A cell's mean depends on the order of its points, which must not depend on the order of work.
    std::ranges::stable_sort(pile.runs, {}, [](const Run& run) { return run.source.file; });
    return pile;
  }

  /// If that fails, so do the `owners` and the other files with points in the squares that were taken.
  void label(const std::set<std::pair<int, Place>>& squares, std::set<int> owners) {
    const auto wanted = [&](const Run& run) { return run.owned > 0 && files_[run.source.file].pending; };
    const auto take = [&](Source source, View<const int32_t> results) {
      File& file = files_[source.file];
      file.results[source.batch].push_back(
          shelf_.put(std::as_bytes(std::span(results.data, results.rows * results.cols))));
      spend(file, labelling * results.rows);
    };
    Round round(state_, network_, store_, options_.segment, rules_.need_probabilities(),
                {wanted, take, [&] { report_progress(); }});
    const std::optional<Error> error = attempt([&] {
      for (const auto& [group, place] : squares)
        store_.for_each_part(complete_pile(group, place, owners),
                             [&](Pile pile) { round.add(std::move(pile)); });
      round.finish();
    });
    for (const int index : owners) {
      if (error) give_up(files_[index], *error);
    }
  }

  void write(File& file) {
    if (!file.pending) return;
    note_missing_neighbors(file);
    FileReport report{.file = file.paths, .status = FileStatus::labelled};
    const std::optional<Error> error = attempt([&] {
      CloudReader reader = inputs_.open(file.paths);
      const auto check_unchanged = [&] {
        if (stamp_of(file.paths.input) != file.stamp)
          fail(ErrorCode::io, "{} changed while it was labelled", file.paths.input.string());
      };
      check_unchanged();
      CloudWriter writer(reader, file.paths.output);
      for (int number = 0; std::optional<Cloud> batch = reader.next(); ++number) {
        rules_.apply(*batch, std::exchange(file.results[number], {}), report);
        spend(file, writing * batch->size());
        writer.write(*batch);
      }
      check_unchanged();
      report.points = reader.size();
      records_.keep(file.key, report, [&] { writer.finish(); });
    });
    if (error) return give_up(file, *error);
    end(file, std::move(report));
  }

  void note_missing_neighbors(File& file) {
    for (const File& other : files_) {
      if (!other.unreadable || !are_neighbors(file, other)) continue;
      state_.warn(fmt::format("{} may have a seam, since its neighbour {} could not be read",
                              file.paths.output.string(), other.paths.input.string()));
      // A neighbour that was only out of reach will look no different next time, so this key must not match
      // then.
      if (other.unreadable == ErrorCode::io || other.unreadable == ErrorCode::out_of_memory) file.key += '?';
    }
  }

  void give_up_reading(File& file, const Error& error) {
    file.read = true;
    file.unreadable = error.code();
    give_up(file, error);
  }

  void give_up(File& file, const Error& error) {
    if (!file.pending) return;
    const auto& [input, output] = file.paths;
    std::string message = error.what();
    if (message.find(input.string()) == std::string::npos &&
        message.find(output.string()) == std::string::npos)
      message = input.string() + ": " + message;
    std::error_code ignored;
    if (fs::is_regular_file(output, ignored)) message += fmt::format("; the older {} stays", output.string());
    end(file, {.file = file.paths, .error = Error(error.code(), message)});
  }

  void end(File& file, FileReport report) {
    spend_quietly(file, all_effort * file.extent.points);
    file.pending = false;
    file.results.clear();
    if (options_.on_file) options_.on_file(report);
    file.report = std::move(report);
  }

  void spend_quietly(File& file, int64_t effort) {
    if (!file.pending || total_ == 0) return;
    effort = std::min(effort, all_effort * file.extent.points - file.effort);
    file.effort += effort;
    done_ += effort;
  }

  void spend(File& file, int64_t effort) {
    spend_quietly(file, effort);
    report_progress();
  }

  void report_progress() const { state_.report_progress(done_ / all_effort, total_); }

  detail::ContextState& state_;
  const SurveyOptions& options_;
  std::shared_ptr<const Network> network_;
  Rules rules_;
  Records records_;
  Inputs inputs_;
  Shelf shelf_;
  PileStore store_;
  std::vector<File> files_;
  std::map<int, Piles> piles_;  ///< By group.
  int64_t total_ = 0;
  int64_t done_ = 0;
};

}  // namespace

std::vector<FileReport> segment_files(Context& context, const Model& model, const Survey& survey,
                                      const SurveyOptions& options) {
  require(options.part >= 0 && options.part < options.parts, "there is no part {} of {}, counted from 0",
          options.part, options.parts);
  require(!options.segment.probabilities.present(),
          "files get their probabilities as fields, through the survey's own option");
  check_labelling(state_of(context), *network_of(model), options.segment);
  std::vector<fs::path> inputs;
  std::vector<fs::path> outputs;
  for (const auto& [input, output] : survey.files) {
    inputs.push_back(input);
    outputs.push_back(output);
  }
  check_outputs(inputs, outputs);
  if (survey.files.empty()) return {};

  const WarningsOnce warnings(state_of(context).options);
  Job job(context, model, survey, options);
  std::error_code error;
  const fs::path folder = folder_of(survey.records);
  if (!survey.records.empty() && !fs::create_directories(folder, error) && error)
    fail(ErrorCode::io, "cannot make the folder {}: {}", folder.string(), error.message());
  return job.run();
}

}  // namespace kpconv
