#pragma once

#include <filesystem>

#include "net/graph/network.hpp"

namespace kpconv {

bool has_geotransformer_backbone(const Tensors& tensors);

/// The graph of the backbone, as in `import_network`. The transformer's tensors are left out. `path` is for
/// messages.
Network import_geotransformer(Tensors tensors, const std::filesystem::path& path,
                              const ModelOptions& options);

}  // namespace kpconv
