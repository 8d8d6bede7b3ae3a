#include <kpconv/survey.hpp>

#include "commands.hpp"
#include "device.hpp"
#include "job_summary.hpp"
#include "lists.hpp"
#include "messages.hpp"
#include "model_options.hpp"
#include "reading.hpp"
#include "system.hpp"

namespace kpconv::cli {
namespace {

namespace fs = std::filesystem;

void parse_skip(const std::string& text, SurveyOptions& options) {
  if (text.empty()) return;
  std::vector<std::int32_t>& codes = options.skip.emplace();
  options.skip_withheld = false;
  for (const std::string& item : split_list(text == "none" ? "" : text, ',', "--skip")) {
    if (item == "withheld") {
      options.skip_withheld = true;
    } else {
      codes.push_back(parse_number<std::int32_t>(item, "--skip"));
    }
  }
}

SurveyOptions parse_options(const SegmentArguments& arguments) {
  const std::map<std::string, Joining> joinings{
      {"adjacent", Joining::adjacent}, {"all", Joining::all}, {"none", Joining::none}};
  SurveyOptions options{
      .reading = read_options(arguments.reading),
      .joining = joinings.at(arguments.join),
      .keep = parse_numbers<std::int32_t>(arguments.keep, "--keep"),
      .only = parse_numbers<std::int32_t>(arguments.keep_classified ? "0,1" : arguments.only, "--only"),
      .recode = parse_recoding(arguments.map, "keep"),
      .confidence = arguments.confidence,
      .probabilities = arguments.probabilities,
      .restart = arguments.restart,
      .height = arguments.height,
      .overwrite = arguments.overwrite};
  options.segment.relabel_all = arguments.relabel_all;
  options.segment.force = arguments.force;
  if (!arguments.vegetation_heights.empty()) {
    constexpr const char* option = "--vegetation-heights";
    const std::vector<double> heights = parse_numbers<double>(arguments.vegetation_heights, option);
    if (heights.size() != 2)
      throw WrongCall(
          fmt::format("{}: '{}' is not two heights, such as 0.5,1.5", option, arguments.vegetation_heights));
    options.segment.vegetation_heights = {heights[0], heights[1]};
  }
  if (!arguments.votes.empty()) options.segment.votes = parse_positive<int>(arguments.votes, "--votes");
  parse_skip(arguments.skip, options);
  return options;
}

/// The library knows only the clouds. This adds the model, the lists and the picture, before a device opens.
void check_all_outputs(const SegmentArguments& arguments, const Survey& survey) {
  std::vector<fs::path> read =
      arguments.model.empty() ? std::vector<fs::path>() : model_files(arguments.model);
  std::vector<fs::path> written;
  for (const std::string& input : arguments.inputs) {
    if (input.starts_with('@')) read.emplace_back(input.substr(1));
  }
  for (const auto& [input, output] : survey.files) {
    read.push_back(input);
    written.push_back(output);
  }
  if (!arguments.preview.empty()) {
    const fs::path preview = arguments.preview;
    std::ranges::copy(preview_files(preview), std::back_inserter(written));
    if (preview.extension() != ".png" && preview.extension() != ".PNG")
      throw WrongCall(fmt::format("--preview: {} must end in .png", preview.string()));
    // The job makes its output folder, and no other.
    const fs::path folder = fs::absolute(preview).parent_path();
    if (!fs::is_directory(folder) &&
        (survey.records.empty() ||
         fs::weakly_canonical(folder) != fs::weakly_canonical(fs::absolute(survey.records).parent_path())))
      throw WrongCall(fmt::format("--preview: there is no folder {}", preview.parent_path().string()));
  }
  check_outputs(read, written);
  if (!arguments.preview.empty())
    static_cast<void>(OutputGuard("preview", preview_files(arguments.preview), arguments.overwrite));
}

/// Roughly what the network takes on one CPU thread, from the files' sizes, which need no reading.
double network_seconds(const Survey& survey, const ModelInfo& model) {
  constexpr double seconds_per_point = 1.5e-6;
  constexpr double at_weights = 500'000;
  double points = 0;
  for (const auto& [input, output] : survey.files) {
    std::error_code unreadable;
    const auto bytes = static_cast<double>(fs::file_size(input, unreadable));
    const bool compressed = input.extension() == ".laz" || input.extension() == ".LAZ";
    if (!unreadable) points += bytes / (compressed ? 5 : 16);
  }
  return points * seconds_per_point * std::max(1.0, static_cast<double>(model.weight_count) / at_weights);
}

void draw(Context& context, const std::vector<FileReport>& reports, const SurveyOptions& options,
          const std::vector<ClassInfo>& classes, const std::string& picture) {
  std::vector<fs::path> clouds;
  for (const FileReport& file : reports) {
    // SemanticKITTI's labels have no coordinates, and their scan is not beside them.
    if (!file.error && file.file.output.extension() != ".label") clouds.push_back(file.file.output);
  }
  if (clouds.empty()) throw Error(ErrorCode::io, "there is no labelled cloud to draw in " + picture);
  // Only text in its own format keeps its decimal mark and the order of its columns.
  ReadOptions reading = options.reading;
  const auto converted = [](const FileReport& report) {
    const fs::path from = report.file.input.extension();
    const fs::path to = report.file.output.extension();
    return from != to && !(to == ".txt" && (from == ".xyz" || from == ".csv" || from == ".pts"));
  };
  if (std::ranges::any_of(reports, converted)) {
    reading.decimal_mark = 0;
    reading.columns.clear();
  }
  write_preview(context, clouds, picture, reading, classes, options.overwrite);
  say("Wrote {}", picture);
}

}  // namespace

int run_segment(const SegmentArguments& arguments) {
  SurveyOptions options = parse_options(arguments);
  const Survey survey =
      plan_survey({arguments.inputs.begin(), arguments.inputs.end()}, arguments.output, arguments.format);
  check_all_outputs(arguments, survey);

  const Model model = arguments.model.empty() ? Model::load() : Model::load(arguments.model);
  Context context =
      open_and_announce(arguments.device, options.segment.votes * network_seconds(survey, model.info()));
  const JobSummary summary(context, model.info(), options.recode);
  options.on_file = [&](const FileReport& file) {
    if (file.error) {
      report(*file.error);
    } else if (file.status == FileStatus::labelled && !arguments.json) {
      result("Wrote {}: {} points", file.file.output.string(), file.points);
    }
  };
  int status = exit_success;
  without_interruption([&] {
    const std::vector<FileReport> reports = segment_files(context, model, survey, options);
    if (arguments.json) {
      summary.print_as_json(reports);
    } else {
      summary.print(reports);
    }
    const auto failed = std::ranges::count(reports, FileStatus::failed, &FileReport::status);
    if (failed > 0) status = exit_failed_job;
    if (failed > 0 && reports.size() > 1) say("kpconv: error: {} of {} files failed", failed, reports.size());
    if (!arguments.preview.empty()) draw(context, reports, options, summary.classes(), arguments.preview);
  });
  return status;
}

}  // namespace kpconv::cli
