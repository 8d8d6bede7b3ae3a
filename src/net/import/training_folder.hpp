#pragma once

#include <filesystem>

namespace kpconv {

struct TrainingFiles {
  std::filesystem::path parameters;
  std::filesystem::path checkpoint;  ///< Empty if the folder has none.
};

/// `path` is a training folder or one of its checkpoints. Of a folder, `current_chkp.tar` is taken, or else
/// the `chkp_NNNN.tar` of the latest epoch.
TrainingFiles find_training_files(const std::filesystem::path& path);

}  // namespace kpconv
