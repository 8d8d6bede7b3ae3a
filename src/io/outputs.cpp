#include "io/outputs.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "io/formats.hpp"
#include "io/strings.hpp"

namespace kpconv {

namespace fs = std::filesystem;

std::vector<fs::path> with_partners(const std::vector<fs::path>& outputs) {
  std::vector<fs::path> all;
  for (const fs::path& output : outputs) {
    all.push_back(output);
    if (io::same_name(output.extension().string(), ".bin")) all.push_back(io::kitti_partner(output));
  }
  return all;
}

void refuse_to_replace(const std::vector<fs::path>& files) {
  if (files.empty()) return;
  constexpr size_t max_named = 10;
  const std::vector<std::string> names(files.begin(), files.end());
  fail(ErrorCode::invalid_argument,
       "this would replace what it did not write, or what has changed since: {}; choose another output, or "
       "add --overwrite",
       io::listed(names, ", ", max_named));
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
  for (const fs::path& output : with_partners(outputs)) {
    const std::string file = file_identity(output);
    if (read.contains(file)) {
      fail(ErrorCode::invalid_argument, "the output {} is the input {}; choose another output",
           output.string(), read.at(file).string());
    }
    require(written.insert(file).second, "two inputs would both be written to {}", output.string());
  }
}

OutputGuard::OutputGuard(const std::string& command, const std::vector<fs::path>& outputs, bool overwrite)
    : signing_(std::make_unique<detail::Signing>(command, with_partners(outputs))) {
  std::vector<fs::path> precious = overwrite ? std::vector<fs::path>() : with_partners(outputs);
  std::erase_if(precious, [&](const fs::path& path) { return is_replaceable(path, command); });
  refuse_to_replace(precious);
}

OutputGuard::~OutputGuard() = default;

}  // namespace kpconv
