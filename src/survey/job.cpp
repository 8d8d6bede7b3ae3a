/// `segment_files`. A file's turn reads it and the others that reach its squares, labels those squares, and
/// reads it again to write it. So each square is labelled once, from all its points.

#include "survey/job.hpp"

#include "core/fail.hpp"
#include "io/outputs.hpp"
#include "label/buffers/round.hpp"

namespace kpconv {
namespace {

namespace fs = std::filesystem;
using namespace survey;

/// Each with its group.
using Squares = std::set<std::pair<int, Place>>;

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

fs::path folder_of(const fs::path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

/// If that fails, so do the `owners` and the other files with points in the squares that were taken.
void label_squares(Job& job, const Squares& squares, std::set<int> owners) {
  const auto wanted = [&](const Run& run) { return run.owned > 0 && job.files[run.source.file].pending; };
  const auto take = [&](Source source, View<const int32_t> results) {
    File& file = job.files[source.file];
    file.results[source.batch].push_back(
        job.scratch.put(std::as_bytes(std::span(results.data, results.rows * results.cols))));
    job.manifest.spend(file, labelling * results.rows);
  };
  Round round(job.context, job.network, job.store, job.options.segment, job.rules.extras(),
              {wanted, take, [&](int64_t) { job.manifest.report_progress(); }});
  const std::optional<Error> error = attempt([&] {
    for (const auto& [group, place] : squares) {
      job.store.for_each_part(take_complete_buffer(job, group, place, owners),
                              [&](TileBuffer buffer) { round.add(std::move(buffer)); });
    }
    round.finish();
  });
  for (const int index : owners) {
    if (error) job.manifest.give_up(job.files[index], *error);
  }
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

std::vector<FileReport> run(Job& job) {
  const std::vector<int> order = prepare(job);
  job.manifest.start(job.files);
  for (size_t next = 0; next < order.size();) {
    // Small files take their turn together, so that each device has a square.
    std::vector<int> turn;
    Squares squares;
    for (; next < order.size() && squares.size() <= job.context.partners.size(); ++next) {
      const File& file = job.files[order[next]];
      if (file.pending) gather(job, order[next]);
      if (!file.pending) continue;
      turn.push_back(order[next]);
      for (const Place& place : file.places) squares.emplace(file.group, place);
    }
    label_squares(job, squares, {turn.begin(), turn.end()});
    for (const int index : turn) write_output(job, job.files[index]);
    if (next < order.size())
      job.buffers.erase(job.buffers.begin(), job.buffers.lower_bound(job.files[order[next]].group));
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

  const WarningsOnce warnings(state_of(context).options);
  std::error_code error;
  const fs::path folder = folder_of(survey.records);
  if (!survey.records.empty() && !fs::create_directories(folder, error) && error)
    fail(ErrorCode::io, "cannot make the folder {}: {}", folder.string(), error.message());
  try {
    Job job(context, model, survey, options, true);
    return run(job);
  } catch (const WrongBounds&) {
    // The tool that wrote one wrong header probably wrote them all.
    Job job(context, model, survey, options, false);
    return run(job);
  }
} catch (const DiskFull& error) {
  if (survey.records.empty()) throw;
  fail(ErrorCode::io, "{}; make room and repeat the job{}, which keeps the files that are finished",
       error.what(), options.restart ? " without --restart" : "");
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "out of memory while labelling files");
}

}  // namespace kpconv
