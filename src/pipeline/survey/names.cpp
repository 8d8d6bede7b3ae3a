/// Which files a job reads and writes.

#include <kpconv/survey.hpp>

#include <algorithm>
#include <set>

#include "io/formats.hpp"
#include "io/table_columns.hpp"
#include "io/text.hpp"
#include "pipeline/train/history.hpp"

namespace kpconv {
namespace {

namespace fs = std::filesystem;

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

/// Whether a row with words in it is a point with a description, and no entry in an index of files.
bool is_described_point(std::string_view start, std::string_view row) {
  const std::string_view first_line = io::take_filled_line(start, io::newline_of(start));
  const auto names_files = [](const std::string& name) {
    const std::string lowered = io::lower_case(name);
    return lowered.starts_with("tile") || lowered.starts_with("file");
  };
  return std::ranges::any_of(io::separators, [&](char separator) {
    const io::TableHeader header(first_line, separator);
    const io::Cells cells = io::cells_of(row, separator);
    // A point may lack its description, but a sentence seldom has as many words as another.
    const bool aligned =
        separator == ' ' ? cells.size() == header.names.size() : cells.size() <= header.names.size();
    return header.names_axes() && aligned && std::ranges::count_if(cells, io::is_number) >= 3 &&
           std::ranges::none_of(header.names, names_files);
  });
}

/// Tells a text cloud from a note or an index, by a line well past any header.
bool holds_points(const fs::path& path) {
  try {
    const InputFile file(path);
    const io::Bytes bytes = file.read(0, std::min<uint64_t>(file.size(), 16384));
    std::string_view text = io::without_byte_order_mark(io::as_text(bytes));
    if (bytes.size() < file.size()) text = text.substr(0, text.find_last_of("\r\n"));
    text = io::trimmed(text);
    const std::string_view row = text.substr(text.find_last_of("\r\n") + 1);
    return (row.size() >= 5 &&
            row.find_first_not_of("0123456789+-.eENAna,;|\" \t") == std::string_view::npos) ||
           is_described_point(text, row);
  } catch (const Error&) {
    // The job will report it.
    return true;
  }
}

fs::path name_in_folder(const fs::path& input, const std::string& extension) {
  fs::path name = input.filename();
  // No output has COPC's index, and some readers go by the name.
  if (io::same_name(name.stem().extension().string(), ".copc"))
    name = name.stem().replace_extension(name.extension());
  return extension.empty() ? name : name.replace_extension(extension);
}

std::vector<fs::path> clouds_in_folder(const fs::path& folder) {
  std::vector<fs::path> clouds;
  std::vector<fs::path> texts;
  std::error_code ignored;
  for (const fs::path& path : list_folder(folder)) {
    const std::string extension = io::lower_case(path.extension().string());
    if (path.filename().string().starts_with('.') || is_folder(path) || !io::format_of_extension(path))
      continue;
    if (path.string().ends_with(training_log_suffix)) continue;
    if (extension == ".label" && fs::exists(fs::path(path).replace_extension(".bin"), ignored)) continue;
    ((extension == ".txt" || extension == ".csv") && !holds_points(path) ? texts : clouds).push_back(path);
  }
  if (clouds.empty()) clouds = std::move(texts);
  if (clouds.empty()) {
    fail(ErrorCode::io, "the folder {} holds no point cloud; folders inside it are not searched",
         folder.string());
  }
  std::ranges::sort(clouds);
  return clouds;
}

std::vector<fs::path> listed_in(const fs::path& list) {
  const InputFile file(list);
  const io::Bytes bytes = file.read(0, file.size());
  std::string_view text = io::without_byte_order_mark(io::as_text(bytes));
  if (text.find('\0') != std::string_view::npos)
    io::reject(file, "is in UTF-16 or is no text; save the list of files as UTF-8");
  const std::string_view newline = io::newline_of(text);
  std::vector<fs::path> paths;
  while (!text.empty()) {
    std::string_view line = io::trimmed(io::take_line(text, newline));
    if (line.empty() || line.starts_with('#')) continue;
    if (line.size() > 2 && line.starts_with('"') && line.ends_with('"'))
      line = line.substr(1, line.size() - 2);
    paths.emplace_back(line);
  }
  if (paths.empty()) fail(ErrorCode::io, "the list {} names no file", list.string());
  return paths;
}

/// Empty unless the path names a list.
fs::path list_named_by(const fs::path& path) {
  std::error_code ignored;
  return path.string().starts_with('@') && !fs::exists(path, ignored) ? path.string().substr(1) : "";
}

}  // namespace

std::vector<fs::path> find_clouds(const std::vector<fs::path>& paths) {
  std::vector<fs::path> clouds;
  for (const fs::path& given : paths) {
    const fs::path list = list_named_by(given);
    for (const fs::path& path : list.empty() ? std::vector{given} : listed_in(list)) {
      std::ranges::copy(is_folder(path) ? clouds_in_folder(path) : std::vector{path},
                        std::back_inserter(clouds));
    }
  }
  return clouds;
}

void check_outputs(const std::vector<fs::path>& inputs, const std::vector<fs::path>& outputs) {
  std::map<std::string, fs::path> read;
  for (const fs::path& input : inputs) {
    read.emplace(file_identity(input), input);
    std::error_code ignored;
    if (const fs::path partner = io::kitti_partner(input); fs::exists(partner, ignored))
      read.emplace(file_identity(partner), partner);
  }
  std::set<std::string> written;
  const auto check = [&](const fs::path& output) {
    const std::string file = file_identity(output);
    if (read.contains(file)) {
      fail(ErrorCode::invalid_argument, "the output {} is the input {}; choose another output",
           output.string(), read.at(file).string());
    }
    require(written.insert(file).second, "two inputs would both be written to {}", output.string());
  };
  for (const fs::path& output : outputs) {
    check(output);
    if (io::same_name(output.extension().string(), ".bin")) check(io::kitti_partner(output));
  }
}

Survey plan_survey(const std::vector<fs::path>& inputs, const fs::path& output,
                   const std::string& extension) {
  require(!inputs.empty(), "there are no files to label");
  require(!output.empty(), "the output has no name");
  const std::vector<fs::path> clouds = find_clouds(inputs);
  const bool named_as_folder = is_folder(output) || !output.has_filename();
  if (clouds == inputs && clouds.size() == 1 && !named_as_folder) {
    require(extension.empty(), "{} names a file, whose own extension chooses its format", output.string());
    return {{{clouds[0], output}}};
  }
  std::error_code ignored;
  require(named_as_folder || !(fs::exists(output, ignored) || io::format_of_extension(output)),
          "several inputs need a folder as the output, and {} names a file", output.string());
  require(extension.empty() || io::format_of_extension(fs::path("name").replace_extension(extension)),
          "no format has the extension '{}'; try las, laz, ply, pcd, csv or label", extension);
  for (const fs::path& input : inputs) {
    require(!fs::equivalent(input, output, ignored), "the output {} is the input {}; choose another output",
            output.string(), input.string());
  }
  Survey survey{.records = output / ".kpconv"};
  for (const fs::path& cloud : clouds)
    survey.files.push_back({cloud, output / name_in_folder(cloud, extension)});
  return survey;
}

}  // namespace kpconv
