#pragma once

#include <filesystem>

#include "net/graph/network.hpp"
#include "net/import/settings/parameters.hpp"

namespace kpconv {

/// The graph of a checkpoint of KPConv-PyTorch or Open3D-ML, as in `import_network`. `path` is for messages.
Network import_kpconv_pytorch(const Parameters& parameters, Tensors tensors,
                              const std::filesystem::path& path, const ModelOptions& options);

}  // namespace kpconv
