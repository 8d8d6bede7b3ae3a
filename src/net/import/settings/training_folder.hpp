#pragma once

#include <filesystem>
#include <string>

namespace kpconv {

bool is_yaml(const std::filesystem::path& path);

/// The `parameters.txt`, `parameters.json`, `config.py` or only YAML file of a training folder, or of one of
/// its checkpoints.
std::filesystem::path find_settings(const std::filesystem::path& path);

/// The text of such a file. Throws `invalid_file` if it is huge or not text.
std::string read_settings_text(const std::filesystem::path& path);

/// A training folder's `current_chkp.tar`, Pointcept's best or last model, or else the checkpoint of the
/// latest epoch.
std::filesystem::path latest_checkpoint(const std::filesystem::path& folder);

/// Throws `unsupported` if `path` is a snapshot of the TensorFlow KPConv, one of its files, or a folder of
/// them.
void refuse_tensorflow_snapshot(const std::filesystem::path& path);
[[noreturn]] void refuse_tensorflow(const std::filesystem::path& path);

}  // namespace kpconv
