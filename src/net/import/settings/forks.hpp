#pragma once

/// The YAML files of the forks of KPConv-PyTorch. Errors are those of `read_parameters`.

#include "net/import/settings/parameters.hpp"

namespace kpconv {

/// Open3D-ML's KPFCNN. It leaves `features` empty if the dataset does not tell them.
Parameters read_open3d_config(const std::filesystem::path& path);

/// Predator's. It has no architecture.
Parameters read_predator_config(const std::filesystem::path& path);

}  // namespace kpconv
