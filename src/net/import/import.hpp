#pragma once

#include <filesystem>

#include "net/graph/network.hpp"

namespace kpconv {

/// Builds the graph of a training folder or a checkpoint of any kind that the library knows. Of `options` it
/// takes only what the graph cannot be built without: the caller applies the rest, and completes the network.
Network import_network(const std::filesystem::path& path, const ModelOptions& options);

/// Throws `invalid_argument` if `options` has settings that only a backbone's checkpoint takes.
void refuse_backbone_options(const std::filesystem::path& path, const ModelOptions& options);

}  // namespace kpconv
