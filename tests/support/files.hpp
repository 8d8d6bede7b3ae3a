#pragma once

#include <filesystem>
#include <string>

namespace kpconv::test {

/// A path in the repository.
std::filesystem::path source_file(const std::string& relative);

/// A worked example.
inline std::filesystem::path golden_file(const std::string& relative) {
  return source_file("tests/golden/" + relative);
}

/// A path in the folder `shared` beside the repository. Skips the test if it is not there.
std::filesystem::path shared_file(const std::string& relative);

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, const std::string& content);

/// A new empty folder, removed with its content.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace kpconv::test
