#pragma once

#include <filesystem>
#include <vector>

#include "net/network.hpp"

namespace kpconv {

/// Builds the graph of a KPConv-PyTorch training folder, or of one of its checkpoints. The caller checks it.
/// `features` are needed only where the dataset does not imply them.
Network import_kpconv_pytorch(const std::filesystem::path& path, const std::vector<InputFeature>& features);

}  // namespace kpconv
