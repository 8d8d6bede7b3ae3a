#include "fuzz/targets.hpp"

#include <algorithm>
#include <fstream>
#include <map>
#include <random>
#include <stdexcept>

namespace kpconv::fuzz {

namespace fs = std::filesystem;

void expect(bool condition, const std::string& promise) {
  if (!condition) throw std::logic_error("broken promise: " + promise);
}

Workbench::Workbench()
    : context(ContextOptions{.device = "cpu", .threads = 1, .on_warning = check_message}),
      folder_(fs::temp_directory_path() / ("kpconv-fuzz-" + std::to_string(std::random_device()()))) {
  fs::create_directory(folder_);
}

Workbench::~Workbench() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

fs::path Workbench::put(const std::string& name, std::string_view content) const {
  fs::create_directories((folder_ / name).parent_path());
  expect((std::ofstream(folder_ / name, std::ios::binary) << content << std::flush).good(),
         "the disk has room");
  return folder_ / name;
}

std::string Workbench::get(const std::string& name) const {
  std::string content(fs::file_size(folder_ / name), '\0');
  std::ifstream(folder_ / name, std::ios::binary).read(content.data(), std::ssize(content));
  return content;
}

void check_message(const std::string& message) {
  expect(!message.empty() && message.size() < 10'000 &&
             std::ranges::none_of(message, [](unsigned char letter) { return letter < ' '; }),
         "a message is one line of moderate length: " + message.substr(0, 300));
}

Target target_named(std::string_view name) {
  const std::map<std::string_view, Target> targets{{"las", las},       {"ply", ply},
                                                   {"pcd", pcd},       {"text", text},
                                                   {"pickle", pickle}, {"safetensors", safetensors},
                                                   {"graph", graph},   {"parameters", parameters}};
  if (!targets.contains(name)) throw std::invalid_argument("there is no target '" + std::string(name) + "'");
  return targets.at(name);
}

}  // namespace kpconv::fuzz
