/// Which files a job reads and writes.

#include <kpconv/survey.hpp>

#include <algorithm>

#include "io/formats.hpp"
#include "io/outputs.hpp"
#include "io/strings.hpp"
#include "io/text/columns.hpp"

namespace kpconv {
namespace {

namespace fs = std::filesystem;

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

/// Whether it is the header of points, and not of an index of files.
bool names_points(std::string_view line) {
  const auto names_files = [](const std::string& name) {
    const std::string lowered = io::lower_case(name);
    return lowered.starts_with("tile") || lowered.starts_with("file");
  };
  return std::ranges::any_of(io::separators, [&](char separator) {
    const io::TableHeader header(line, separator);
    return header.names_axes() && std::ranges::none_of(header.names, names_files);
  });
}

/// Only under a header may a point have words in it.
bool is_point(std::string_view header, std::string_view row) {
  return std::ranges::any_of(io::separators, [&](char separator) {
    const io::Cells cells = io::cells_of(row, separator);
    if (std::ranges::count_if(cells, io::is_number) < 3) return false;
    if (std::ranges::all_of(
            cells, [](std::string_view cell) { return io::is_number(cell) || io::is_missing(cell); }))
      return true;
    // A point may lack its description, but a sentence seldom has as many words as another.
    const size_t columns = io::TableHeader(header, separator).names.size();
    return separator == ' ' ? cells.size() == columns : cells.size() <= columns;
  });
}

/// Tells a text cloud from a note or an index: most of its first lines are points.
bool holds_points(const fs::path& path) {
  try {
    const InputFile file(path);
    const io::Bytes bytes = file.read(0, std::min<uint64_t>(file.size(), 16384));
    // Without the zeros, so that a cloud in UTF-16 gets its own message.
    std::string start(io::without_byte_order_mark(io::as_text(bytes)));
    std::erase(start, '\0');
    const std::string_view newline = io::newline_of(start);
    std::string_view header;
    int64_t points = 0;
    int64_t others = 0;
    for (std::string_view rest = start; !rest.empty();) {
      const std::string_view line = io::trimmed(io::take_line(rest, newline));
      if (io::is_empty_row(line)) continue;
      if (header.empty() && names_points(line)) {
        header = line;
        others = 0;
      } else if (io::comment_mark(line) == 0) {
        ++(is_point(header, line) ? points : others);
      }
    }
    return points > 0 && points >= others;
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

std::vector<fs::path> clouds_in_folder(const fs::path& folder, std::vector<fs::path>& left_out) {
  std::vector<fs::path> clouds;
  std::vector<fs::path> texts;
  std::error_code ignored;
  for (const fs::path& path : list_folder(folder)) {
    const std::string extension = io::lower_case(path.extension().string());
    if (path.filename().string().starts_with('.') || is_folder(path) || !io::format_of_extension(path))
      continue;
    if (path.string().ends_with(training_log_suffix)) continue;
    if (extension == ".label" && fs::exists(fs::path(path).replace_extension(".bin"), ignored)) continue;
    ((extension == ".txt" || extension == ".csv" || extension == ".asc") && !holds_points(path) ? texts
                                                                                                : clouds)
        .push_back(path);
  }
  std::ranges::sort(texts);
  std::ranges::copy(texts, std::back_inserter(clouds.empty() ? clouds : left_out));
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

std::vector<fs::path> clouds_of(const std::vector<fs::path>& paths, std::vector<fs::path>& left_out) {
  std::vector<fs::path> clouds;
  for (const fs::path& given : paths) {
    const fs::path list = list_named_by(given);
    for (const fs::path& path : list.empty() ? std::vector{given} : listed_in(list)) {
      std::ranges::copy(is_folder(path) ? clouds_in_folder(path, left_out) : std::vector{path},
                        std::back_inserter(clouds));
    }
  }
  return clouds;
}

}  // namespace

std::vector<fs::path> find_clouds(const std::vector<fs::path>& paths) {
  std::vector<fs::path> left_out;
  return clouds_of(paths, left_out);
}

Survey plan_survey(const std::vector<fs::path>& inputs, const fs::path& output,
                   const std::string& extension) {
  require(!inputs.empty(), "there are no files to label");
  require(!output.empty(), "the output has no name");
  std::vector<fs::path> left_out;
  const std::vector<fs::path> clouds = clouds_of(inputs, left_out);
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
  Survey survey{.records = output / ".kpconv", .left_out = left_out};
  for (const fs::path& cloud : clouds)
    survey.files.push_back({cloud, output / name_in_folder(cloud, extension)});
  return survey;
}

}  // namespace kpconv
