#include "job_summary.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "describe.hpp"
#include "json.hpp"

namespace kpconv::cli {
namespace {

struct Totals {
  explicit Totals(const std::vector<FileReport>& reports) {
    for (const FileReport& file : reports) {
      ++files[file.status];
      all.points += file.points;
      all.kept += file.kept;
      all.unlabelled += file.unlabelled;
      for (const auto& [code, count] : file.labelled) all.labelled[code] += count;
      if (file.status == FileStatus::labelled) new_points += file.points;
    }
  }

  FileReport all;
  std::map<FileStatus, std::int64_t> files;
  std::int64_t new_points = 0;
};

Json counts_as_json(const FileReport& file, const std::vector<ClassInfo>& written) {
  Json classes = Json::array();
  for (const auto& [code, name] : written) {
    const auto found = file.labelled.find(code);
    classes.push_back(
        {{"code", code}, {"name", name}, {"points", found == file.labelled.end() ? 0 : found->second}});
  }
  return {
      {"points", file.points}, {"classes", classes}, {"kept", file.kept}, {"unlabelled", file.unlabelled}};
}

}  // namespace

JobSummary::JobSummary(const Context& context, const ModelInfo& model,
                       const std::map<std::int32_t, std::int32_t>& recode)
    : context_(context) {
  for (ClassInfo entry : model.classes) {
    if (recode.contains(entry.code)) entry.code = recode.at(entry.code);
    const auto same = std::ranges::find(written_, entry.code, &ClassInfo::code);
    if (same == written_.end() && entry.code >= 0) {
      written_.push_back(entry);
    } else if (same != written_.end() && !entry.name.empty()) {
      same->name += (same->name.empty() ? "" : ", ") + entry.name;
    }
  }
}

double JobSummary::seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

std::vector<std::string> JobSummary::devices() const {
  std::vector<std::string> ids;
  for (const DeviceInfo& device : context_.labelling_devices()) ids.push_back(device.id);
  return ids;
}

void JobSummary::print(const std::vector<FileReport>& reports) const {
  Totals totals(reports);
  if (totals.files[FileStatus::failed] == std::ssize(reports)) return;
  const auto print_count = [&](const std::string& name, std::int64_t count) {
    result("  {:<24} {:>12} {:6.1f}%", name, count, count == 0 ? 0 : 100.0 * count / totals.all.points);
  };
  for (const ClassInfo& entry : written_) print_count(class_text(entry), totals.all.labelled[entry.code]);
  if (totals.all.kept > 0) print_count("kept their class", totals.all.kept);
  if (totals.all.unlabelled > 0) print_count("not labelled", totals.all.unlabelled);
  if (totals.files[FileStatus::labelled] > 0) {
    result("{} points in {:.2f} s on {}: {:.0f} points per second", totals.new_points, seconds(),
           fmt::join(devices(), ","), totals.new_points / seconds());
  }
  if (reports.size() == 1 && totals.files[FileStatus::labelled] == 1) return;
  result("{} file{}: {} labelled, {} up to date, {} failed", reports.size(), reports.size() == 1 ? "" : "s",
         totals.files[FileStatus::labelled], totals.files[FileStatus::up_to_date],
         totals.files[FileStatus::failed]);
  for (const FileReport& file : reports) {
    if (file.error) result("  failed: {}", file.file.input.string());
  }
}

void JobSummary::print_as_json(const std::vector<FileReport>& reports) const {
  const std::map<FileStatus, const char*> names{{FileStatus::labelled, "labelled"},
                                                {FileStatus::up_to_date, "up_to_date"},
                                                {FileStatus::failed, "failed"}};
  Totals totals(reports);
  Json json{
      {"devices", devices()}, {"seconds", seconds()}, {"points_per_second", totals.new_points / seconds()}};
  for (const auto& [status, name] : names) json[name] = totals.files[status];
  json.update(counts_as_json(totals.all, written_));
  Json& files = json["files"] = Json::array();
  for (const FileReport& file : reports) {
    Json& entry = files.emplace_back(Json{{"input", file.file.input.string()},
                                          {"output", file.file.output.string()},
                                          {"status", names.at(file.status)}});
    entry.update(file.error ? Json{{"error", file.error->what()}} : counts_as_json(file, written_));
  }
  print_json(json);
}

}  // namespace kpconv::cli
