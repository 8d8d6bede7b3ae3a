#pragma once

#include <filesystem>

#include "net/network.hpp"

namespace kpconv {

/// Builds the graph of a KPConv-PyTorch training folder, or of one of its checkpoints. The caller checks it.
/// Where the dataset does not imply the input features, the caller must have names for all of them, and
/// replaces the placeholders that the network comes with.
Network import_kpconv_pytorch(const std::filesystem::path& path, size_t named_features);

}  // namespace kpconv
