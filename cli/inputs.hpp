#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace kpconv::cli {

/// The named files, and the clouds directly in the named folders in the order of their names. A folder with
/// none is an error.
std::vector<std::filesystem::path> clouds_in(const std::vector<std::string>& paths);

}  // namespace kpconv::cli
