#pragma once

/// Keeps inputs intact and outputs whole.

#include <filesystem>
#include <functional>
#include <vector>

namespace kpconv::cli {

/// The files that loading this model file, checkpoint or training folder may read.
std::vector<std::filesystem::path> model_files(const std::filesystem::path& model);

/// Runs an action that makes a temporary file. Ctrl-C and the like take effect once the file is gone.
void without_interruption(const std::function<void()>& action);

/// Whether such a signal is waiting, so that a long action can end early.
bool interrupted();

}  // namespace kpconv::cli
