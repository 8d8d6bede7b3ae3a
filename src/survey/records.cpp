#include "survey/records.hpp"

#include <fmt/ranges.h>

#include "io/formats.hpp"
#include "io/outputs.hpp"
#include "io/read_options.hpp"
#include "io/strings.hpp"

namespace kpconv::survey {
namespace {

namespace fs = std::filesystem;

/// Archives may give all files one time, and LAS files with as many points have one size.
std::string outline_of(const fs::path& path) {
  try {
    const InputFile file(path);
    const uint64_t end = std::min<uint64_t>(file.size(), 16384);
    std::error_code ignored;
    return fmt::format("{} {} {} {}", file.size(),
                       fs::last_write_time(path, ignored).time_since_epoch().count(),
                       io::as_text(file.read(0, end)), io::as_text(file.read(file.size() - end, end)));
  } catch (const Error&) {
    return {};
  }
}

/// A stamp as a number that a record can hold.
int64_t short_stamp(const fs::path& path) {
  return static_cast<uint32_t>(std::hash<std::string>()(stamp_of(path)));
}

/// An output's own name may be as long as a name can be.
std::string name_for(const SurveyFile& file, const char* kind) {
  return hashed(file.output.filename().string()) + kind;
}

}  // namespace

std::string hashed(std::string_view text) {
  return fmt::format("{:016x}", std::hash<std::string_view>()(text));
}

std::string stamp_of(const fs::path& path) {
  const fs::path partner = io::kitti_partner(path);
  return hashed(outline_of(path) + (partner.empty() ? "" : outline_of(partner)));
}

std::string settings_of(const SurveyOptions& options) {
  const std::string text =
      fmt::format("{} {} {} {} {} {} {} {} {} {} {}", text_of(options.reading), options.segment.tile_size,
                  options.segment.votes, options.skip.has_value(),
                  options.skip.value_or(std::vector<int32_t>()), options.skip_withheld, options.keep,
                  options.only, options.recode, options.confidence, options.probabilities);
  // Records hold this text, so a new option adds to it only where it is set.
  const std::array<double, 2>& vegetation = options.segment.vegetation_heights;
  return text + (options.height ? " height" : "") + (options.segment.relabel_all ? " all" : "") +
         (vegetation == SegmentOptions().vegetation_heights ? "" : fmt::format(" {}", vegetation));
}

std::vector<fs::path> Records::paths_of(const SurveyFile& file) const {
  std::vector<fs::path> paths;
  for (const char* kind : {".extent", ".footprint", ".done", ".written"}) {
    if (!folder_.empty()) paths.push_back(folder_ / name_for(file, kind));
  }
  return paths;
}

std::optional<Extent> Records::extent(const SurveyFile& file, const std::string& key) const {
  const std::vector<double> numbers = read(name_for(file, ".extent"), key);
  if (numbers.size() < 5) return {};
  return Extent{std::llround(numbers[0]),
                {{numbers[1], numbers[2]}, {numbers[3], numbers[4]}},
                numbers.size() > 5 ? static_cast<int>(std::lround(numbers[5])) : 0};
}

void Records::keep(const SurveyFile& file, const std::string& key, const Extent& extent) const {
  const auto& [low, high] = extent.box;
  write(name_for(file, ".extent"), key,
        {static_cast<double>(extent.points), low[0], low[1], high[0], high[1],
         static_cast<double>(extent.crs)});
}

Footprint Records::footprint(const SurveyFile& file, const std::string& key) const {
  return Footprint::of_numbers(read(name_for(file, ".footprint"), key));
}

void Records::keep(const SurveyFile& file, const std::string& key, const Footprint& footprint) const {
  write(name_for(file, ".footprint"), key, footprint.as_numbers());
}

bool Records::knows(const SurveyFile& file) const {
  std::error_code ignored;
  return !folder_.empty() &&
         (is_signed(file.output) || fs::exists(folder_ / name_for(file, ".done"), ignored));
}

bool Records::may_replace(const SurveyFile& file) const {
  const auto is_ours = [](const fs::path& path) { return is_replaceable(path, signer); };
  if (std::ranges::all_of(with_partners({file.output}), is_ours)) return true;
  // A signature does not survive every copy and file system.
  if (folder_.empty()) return false;
  std::error_code error;
  if (fs::exists(folder_ / name_for(file, ".written"), error))
    return !read(name_for(file, ".written"), stamp_of(file.output)).empty();
  // In format 1 the only record follows its output at once, and is younger than any output that is unchanged.
  const auto recorded = fs::last_write_time(folder_ / name_for(file, ".done"), error);
  if (error || is_signed(file.output)) return false;
  const auto written = fs::last_write_time(file.output, error);
  return !error && written <= recorded && written > recorded - std::chrono::minutes(1);
}

std::optional<FileReport> Records::report(const SurveyFile& file, const std::string& key) const {
  std::vector<double> numbers = read(name_for(file, ".done"), key + stamp_of(file.output));
  if (numbers.empty()) {
    // This record ends with the stamp of what the output was about to replace.
    numbers = read(name_for(file, ".done"), key);
    std::error_code ignored;
    if (numbers.empty() || std::llround(numbers.back()) == short_stamp(file.output) ||
        !fs::exists(file.output, ignored))
      return {};
    numbers.pop_back();
  }
  if (numbers.size() < 3) return {};
  FileReport report{.file = file,
                    .status = FileStatus::up_to_date,
                    .points = std::llround(numbers[0]),
                    .kept = std::llround(numbers[1]),
                    .unlabelled = std::llround(numbers[2])};
  for (size_t at = 3; at + 1 < numbers.size(); at += 2)
    report.labelled[static_cast<int32_t>(std::lround(numbers[at]))] = std::llround(numbers[at + 1]);
  return report;
}

void Records::keep(const std::string& key, const FileReport& report,
                   const std::function<void()>& finish) const {
  if (folder_.empty()) return finish();
  const SurveyFile& file = report.file;
  std::vector<int64_t> counts{report.points, report.kept, report.unlabelled};
  for (const auto& [code, count] : report.labelled) counts.insert(counts.end(), {code, count});
  counts.push_back(short_stamp(file.output));
  write(name_for(file, ".done"), key, {counts.begin(), counts.end()});
  finish();
  write(name_for(file, ".written"), stamp_of(file.output), {1});
  write(name_for(file, ".done"), key + stamp_of(file.output), {counts.begin(), counts.end() - 1});
}

/// A record is a line of numbers, then a hash of those and of the key.
std::vector<double> Records::read(const std::string& name, const std::string& key) const {
  if (folder_.empty()) return {};
  io::Bytes bytes;
  try {
    const InputFile file(folder_ / name);
    bytes = file.read(0, std::min<uint64_t>(file.size(), 1 << 20));
  } catch (const Error&) {
    return {};
  }
  std::string_view text = io::as_text(bytes);
  std::string_view line = io::take_line(text, "\n");
  if (io::take_word(text) != hashed(key + std::string(line))) return {};
  std::vector<double> numbers;
  while (const std::optional<double> number = io::parse_number(io::take_word(line)))
    numbers.push_back(*number);
  return numbers;
}

void Records::write(const std::string& name, const std::string& key,
                    const std::vector<double>& numbers) const {
  if (folder_.empty()) return;
  const std::string line = fmt::format("{}", fmt::join(numbers, " "));
  const std::string text = fmt::format("{}\n{}\n", line, hashed(key + line));
  std::error_code ignored;
  fs::create_directory(folder_, ignored);
  try {
    OutputFile file(folder_ / name);
    file.write(std::as_bytes(std::span(text)));
    file.commit();
  } catch (const Error&) {
    return;
  }
}

}  // namespace kpconv::survey
