/// `segment_files`. A turn reads some files and the others that reach their squares, labels those squares,
/// and writes its files. So each square is labelled once, from all its points.

#include "survey/job.hpp"

#include "core/fail.hpp"
#include "core/interruption.hpp"
#include "core/overlap.hpp"
#include "io/outputs.hpp"
#include "label/buffers/round.hpp"

namespace kpconv {
namespace {

namespace fs = std::filesystem;
using namespace survey;

/// Each with its group.
using Squares = std::set<std::pair<int, Place>>;

/// With fewer threads, files beside the network would only take memory.
constexpr int min_threads_to_overlap = 4;
/// A file with fewer points has too few chunks for several threads.
constexpr int64_t small_file_points = 250'000;
constexpr int64_t min_squares_in_a_turn = 3;
constexpr int64_t points_in_a_square = 1'500'000;

/// Each file is opened several times, and its reader would say the same each time. What other threads say
/// waits for the caller's.
class WarningsOnce {
 public:
  explicit WarningsOnce(ContextOptions& options) : options_(options), usual_(options.on_warning) {
    options.on_warning = [this](const std::string& message) {
      std::unique_lock lock(mutex_);
      if (said_.insert(message).second) waiting_.push_back(message);
      lock.unlock();
      if (std::this_thread::get_id() == caller_) pass_on();
    };
  }
  WarningsOnce(const WarningsOnce&) = delete;
  WarningsOnce& operator=(const WarningsOnce&) = delete;
  ~WarningsOnce() { options_.on_warning.swap(usual_); }

  void pass_on() {
    std::unique_lock lock(mutex_);
    const std::vector<std::string> messages = std::exchange(waiting_, {});
    lock.unlock();
    if (usual_) std::ranges::for_each(messages, std::ref(usual_));
  }

 private:
  ContextOptions& options_;
  std::function<void(const std::string&)> usual_;
  std::thread::id caller_ = std::this_thread::get_id();
  std::mutex mutex_;
  std::set<std::string> said_;
  std::vector<std::string> waiting_;
};

fs::path folder_of(const fs::path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

/// Adds the other files with points in the squares that were taken to `owners`.
std::optional<Error> label_squares(Job& job, const Squares& squares, std::set<int>& owners) {
  const auto wanted = [&](const Run& run) { return run.owned > 0 && job.files[run.source.file].pending; };
  const auto take = [&](Source source, View<const int32_t> results) {
    File& file = job.files[source.file];
    file.results[source.batch].push_back(
        job.scratch.put(std::as_bytes(std::span(results.data, results.rows * results.cols))));
    job.manifest.spend(file, labelling * results.rows);
  };
  Round round(job.context, job.network, job.store, job.options.segment, job.rules.extras(),
              {wanted, take, [&](int64_t) { job.manifest.report_progress(); }});
  return attempt([&] {
    for (const auto& [group, place] : squares) {
      job.store.for_each_part(take_complete_buffer(job, group, place, owners),
                              [&](TileBuffer buffer) { round.add(std::move(buffer)); });
    }
    round.finish();
  });
}

/// Files that no job wrote mean that the output is the wrong one, so nothing is done.
void refuse_foreign_outputs(const Survey& survey) {
  const Records records(survey.records);
  std::vector<fs::path> foreign;
  for (const SurveyFile& file : survey.files) {
    if (!records.may_replace(file) && !records.knows(file)) foreign.push_back(file.output);
  }
  refuse_to_replace(foreign);
}

/// Reads and writes files, several at a time, beside `main`.
void move_files(Job& job, WarningsOnce& warnings, std::vector<Gathering> reads, std::span<const int> labelled,
                const std::function<void()>& main) {
  std::vector<Writing> writes;
  for (const int index : labelled) {
    if (job.files[index].pending) writes.emplace_back(job, job.files[index]);
  }
  std::vector<std::function<void()>> tasks;
  const auto add_task = [&](auto& step) {
    tasks.emplace_back([&job, &step] {
      try {
        step.run(job);
      } catch (...) {
        job.manifest.stop();
        throw;
      }
    });
  };
  int64_t largest = 0;
  for (Writing& write : writes) {
    add_task(write);
    largest = std::max(largest, write.file.extent.points);
  }
  for (Gathering& read : reads) {
    add_task(read);
    largest = std::max(largest, job.files[read.index].extent.points);
  }
  const Threads& threads = job.context.threads;
  const int lanes =
      largest <= small_file_points ? threads.count() : std::max(threads.count() / min_threads_to_overlap, 1);
  // An output that is complete is reported, whatever else has happened.
  const auto finish_writes = [&] {
    warnings.pass_on();
    for (Writing& write : writes) write.finish(job);
  };
  try {
    if (!main && (lanes == 1 || tasks.size() <= 1)) {
      for (const auto& task : tasks) task();
    } else if (tasks.empty()) {
      main();
    } else {
      // This thread may do little but help others, and must still be able to stop them.
      const Interruptible polling([&] { return job.manifest.report_progress(), false; }, 0.05);
      beside(
          threads, main ? main : [] {}, tasks, lanes);
    }
  } catch (...) {
    finish_writes();
    job.manifest.rethrow_cause();
    throw;
  }
  finish_writes();
  job.manifest.rethrow_cause();
  for (Gathering& read : reads) read.finish(job);
}

std::span<const int> take_first(std::span<const int>& order, size_t count) {
  return std::exchange(order, order.subspan(count)).first(count);
}

/// How many of these give each thread a file, if they are small, and each device a square.
size_t files_at_once(const Job& job, std::span<const int> order) {
  size_t count = 0;
  for (int64_t points = 0; count < order.size(); ++count) {
    points += std::max(job.files[order[count]].extent.points, small_file_points);
    if (count > job.context.partners.size() && points > job.context.threads.count() * small_file_points)
      break;
  }
  return count;
}

/// A turn's first and last square keep few threads busy, so small files fill several of them.
std::span<const int> take_turn(const Job& job, std::span<const int>& order) {
  const int64_t wanted = min_squares_in_a_turn + job.context.threads.count() / 2;
  Squares squares;
  size_t count = 0;
  for (int64_t points = 0; count < order.size(); ++count) {
    const File& file = job.files[order[count]];
    const Box& box = file.extent.box;
    if (box.empty()) break;
    points += file.extent.points;
    squares.emplace(file.group, place_of(box.centre(0), box.centre(1), file.square_size));
    if (std::ssize(squares) > wanted || points > wanted * points_in_a_square) break;
  }
  return take_first(order, std::max(count, files_at_once(job, order)));
}

std::vector<FileReport> run(Job& job, WarningsOnce& warnings) {
  const std::vector<int> all = prepare(job);
  job.manifest.start(job.files);
  const bool overlaps = job.context.threads.count() >= min_threads_to_overlap;
  std::span<const int> order = all;
  std::span<const int> unwritten;
  for (std::span<const int> turn = take_turn(job, order); !turn.empty();) {
    // A file's squares are known once it is read.
    for (int step = 0; step < 2; ++step) move_files(job, warnings, unread_needs(job, turn), {}, {});
    Squares squares;
    std::set<int> owners(turn.begin(), turn.end());
    for (const int index : turn) {
      const File& file = job.files[index];
      for (const Place& place : file.places) {
        if (file.pending) squares.emplace(file.group, place);
      }
    }
    const std::span<const int> next = take_turn(job, order);
    std::optional<Error> error;
    move_files(job, warnings, overlaps ? unread_needs(job, next) : std::vector<Gathering>(), unwritten,
               [&] { error = label_squares(job, squares, owners); });
    for (const int index : owners) {
      if (error) job.manifest.give_up(job.files[index], *error);
    }
    unwritten = std::exchange(turn, next);
    // A few at a time, so that the caller hears of each soon.
    while ((!overlaps || turn.empty()) && !unwritten.empty())
      move_files(job, warnings, {}, take_first(unwritten, files_at_once(job, unwritten)), {});
    if (!turn.empty())
      job.buffers.erase(job.buffers.begin(), job.buffers.lower_bound(job.files[turn[0]].group));
  }
  job.manifest.report_progress();
  std::vector<FileReport> reports;
  for (const File& file : job.files) {
    if (file.own && file.report) reports.push_back(*file.report);
  }
  return reports;
}

}  // namespace

Job::Job(Context& caller, const Model& model, const Survey& survey, const SurveyOptions& chosen,
         bool trusts_headers)
    : context(state_of(caller)),
      options(chosen),
      network(network_of(model)),
      rules(context.threads, model.info(), options),
      records(survey.records),
      inputs(caller, options, rules, records, trusts_headers),
      manifest(context, options),
      scratch(folder_of(survey.files[0].output)),
      store(context.threads, scratch, grid_of(*network, options.segment, options.height), model.info()),
      files(survey.files.size()) {
  for (size_t index = 0; index < files.size(); ++index) files[index].paths = survey.files[index];
}

std::vector<FileReport> segment_files(Context& context, const Model& model, const Survey& survey,
                                      const SurveyOptions& options) try {
  require(options.part >= 0 && options.part < options.parts, "there is no part {} of {}, counted from 0",
          options.part, options.parts);
  require(!options.segment.probabilities.present() && !options.segment.heights.present(),
          "files get their probabilities and heights as fields, through the survey's own options");
  check_labelling(state_of(context), *network_of(model), options.segment, options.height);
  std::vector<fs::path> inputs;
  std::vector<fs::path> outputs;
  for (const auto& [input, output] : survey.files) {
    inputs.push_back(input);
    outputs.push_back(output);
  }
  check_outputs(inputs, outputs);
  if (!options.overwrite) refuse_foreign_outputs(survey);
  for (const fs::path& path : survey.left_out)
    state_of(context).warn(path.string() + " is left out, since it holds no points");
  if (survey.files.empty()) return {};

  WarningsOnce warnings(state_of(context).options);
  std::error_code error;
  const fs::path folder = folder_of(survey.records);
  if (!survey.records.empty() && !fs::create_directories(folder, error) && error)
    fail(ErrorCode::io, "cannot make the folder {}: {}", folder.string(), error.message());
  try {
    Job job(context, model, survey, options, true);
    return run(job, warnings);
  } catch (const WrongBounds&) {
    // The tool that wrote one wrong header probably wrote them all.
    Job job(context, model, survey, options, false);
    return run(job, warnings);
  }
} catch (const DiskFull& error) {
  if (survey.records.empty()) throw;
  fail(ErrorCode::io, "{}; make room and repeat the job{}, which keeps the files that are finished",
       error.what(), options.restart ? " without --restart" : "");
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "out of memory while labelling files");
}

}  // namespace kpconv
