#include <kpconv/survey.hpp>

#include "c/handles.hpp"

using namespace kpconv;
using namespace kpconv::c;

namespace {

std::vector<std::filesystem::path> paths_of(const kpconv_strings* list, const char* name) {
  const std::vector<std::string> paths = strings_of(list, name);
  return {paths.begin(), paths.end()};
}

SurveyOptions options_of(const kpconv_survey_options& given) {
  SurveyOptions options{.segment = segment_options(given.segment),
                        .reading = reading_options(given.reading),
                        .joining = enum_of(given.joining, Joining::none, "joining"),
                        .skip_withheld = given.label_withheld == 0,
                        .keep = vector_of(&given.keep, "the classes to keep"),
                        .only = vector_of(&given.only, "the only classes to label"),
                        .recode = map_of(given.recode_from, given.recode_to, "recode_from and recode_to"),
                        .confidence = given.confidence != 0,
                        .probabilities = given.probabilities != 0,
                        .restart = given.restart != 0,
                        .part = given.part,
                        .parts = given.parts == 0 ? 1 : given.parts,
                        .height = given.height != 0,
                        .overwrite = given.overwrite != 0};
  if (given.skip != nullptr) options.skip = vector_of(given.skip, "the classes to skip");
  return options;
}

kpconv_survey_file file_of(Storage& storage, const SurveyFile& file) {
  return {storage.text(file.input), storage.text(file.output)};
}

kpconv_file_report report_of(Storage& storage, const FileReport& report) {
  return {.file = file_of(storage, report.file),
          .status = report.error ? static_cast<kpconv_status>(report.error->code()) : KPCONV_OK,
          .up_to_date = report.status == FileStatus::up_to_date,
          .error = storage.text(report.error ? report.error->what() : ""),
          .points = report.points,
          .codes = storage.list<kpconv_int32s>(report.labelled, [](const auto& it) { return it.first; }),
          .labelled = storage.list<kpconv_int64s>(report.labelled, [](const auto& it) { return it.second; }),
          .kept = report.kept,
          .unlabelled = report.unlabelled};
}

}  // namespace

kpconv_status kpconv_plan_survey(const kpconv_strings* inputs, const char* output, const char* extension,
                                 const kpconv_survey** result) {
  return give_result(result, [&](Storage& storage) {
    const Survey survey =
        plan_survey(paths_of(inputs, "the inputs"), text(output, "the output"), optional_text(extension));
    const auto file = [&](const SurveyFile& it) { return file_of(storage, it); };
    return kpconv_survey{storage.list<kpconv_survey_files>(survey.files, file), storage.text(survey.records),
                         storage.strings({survey.left_out.begin(), survey.left_out.end()})};
  });
}

kpconv_status kpconv_segment_files(kpconv_context* context, const kpconv_model* model,
                                   const kpconv_survey_files* files, const char* records,
                                   const kpconv_survey_options* options, const kpconv_file_reports** result) {
  return give_result(result, [&](Storage& storage) {
    const InUse call(context);
    const auto file = [](const kpconv_survey_file& it) {
      return SurveyFile{text(it.input, "a file's input"), text(it.output, "a file's output")};
    };
    const Survey survey{vector_of(files, "the files", file), optional_text(records)};
    const auto given = read_options(options);
    SurveyOptions chosen = options_of(given);
    chosen.on_file = [&](const FileReport& report) {
      Storage shown;
      call.session->notify(given.on_file, &shown.keep(report_of(shown, report)));
    };
    return storage.list<kpconv_file_reports>(segment_files(call, model_of(model), survey, chosen),
                                             [&](const FileReport& it) { return report_of(storage, it); });
  });
}

kpconv_status kpconv_write_preview(kpconv_context* context, const kpconv_strings* clouds, const char* picture,
                                   const kpconv_read_options* reading) {
  const kpconv_preview_options options{.size = sizeof options, .reading = reading};
  return kpconv_write_preview_with(context, clouds, picture, &options);
}

kpconv_status kpconv_write_preview_with(kpconv_context* context, const kpconv_strings* clouds,
                                        const char* picture, const kpconv_preview_options* options) {
  return guarded([&] {
    const auto given = read_options(options);
    write_preview(InUse(context), paths_of(clouds, "the clouds"), text(picture, "the picture's path"),
                  reading_options(given.reading), classes_of(given.classes), given.overwrite != 0);
  });
}
