#include "support/files.hpp"

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <random>

#include "support/catch.hpp"

namespace kpconv::test {
namespace {

/// Copies a small file into the folder that KPCONV_KEEP_FILES names, if any. scripts/fuzz starts from those.
void keep(const std::filesystem::path& path) {
  const char* folder = std::getenv("KPCONV_KEEP_FILES");
  std::error_code ignored;
  if (folder == nullptr || std::filesystem::file_size(path, ignored) > 16384) return;
  const std::string name =
      std::to_string(std::hash<std::string>()(read_file(path))) + path.extension().string();
  std::filesystem::copy_file(path, std::filesystem::path(folder) / name, ignored);
}

}  // namespace

std::filesystem::path source_file(const std::string& relative) {
  // The kit for a GPU machine runs far from where it was built.
  const char* moved = std::getenv("KPCONV_SOURCE_DIR");
  return std::filesystem::path(moved != nullptr ? moved : KPCONV_SOURCE_DIR) / relative;
}

std::filesystem::path shared_file(const std::string& relative) {
  std::filesystem::path path = source_file("../shared") / relative;
  if (!std::filesystem::exists(path)) skip(path.string() + " is missing");
  return path;
}

std::string read_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  REQUIRE(file.is_open());
  return {std::istreambuf_iterator<char>(file), {}};
}

void write_file(const std::filesystem::path& path, const std::string& content) {
  std::ofstream file(path, std::ios::binary);
  file << content << std::flush;
  REQUIRE(file.good());
  keep(path);
}

TemporaryFolder::TemporaryFolder()
    : path_(std::filesystem::temp_directory_path() /
            ("kpconv-test-" + std::to_string(std::random_device()()))) {
  REQUIRE(std::filesystem::create_directory(path_));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(path_, ignored)) keep(entry);
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace kpconv::test
