#include "inputs.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include <kpconv/error.hpp>

namespace kpconv::cli {
namespace {

namespace fs = std::filesystem;

std::string lower_case_extension(const fs::path& path) {
  std::string extension = path.extension();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

std::vector<fs::path> files_with(const fs::path& folder, const std::set<std::string>& extensions) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const bool hidden = entry.path().filename().string().starts_with('.');
    if (!hidden && !entry.is_directory() && extensions.contains(lower_case_extension(entry)))
      files.push_back(entry);
  }
  std::sort(files.begin(), files.end());
  return files;
}

}  // namespace

std::vector<fs::path> clouds_in(const std::vector<std::string>& paths) {
  std::vector<fs::path> clouds;
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (!fs::is_directory(path, ignored)) {
      clouds.emplace_back(path);
      continue;
    }
    // Beside other clouds, a text file is more likely a note or an index.
    std::vector<fs::path> found = files_with(path, {".las", ".laz", ".ply", ".pcd", ".bin", ".xyz", ".pts"});
    if (found.empty()) found = files_with(path, {".txt", ".csv"});
    if (found.empty()) throw Error(ErrorCode::io, "the folder " + path + " holds no point cloud");
    clouds.insert(clouds.end(), found.begin(), found.end());
  }
  return clouds;
}

}  // namespace kpconv::cli
