#pragma once

#include <filesystem>

#include "net/graph/network.hpp"
#include "net/import/settings/kpnext_parameters.hpp"

namespace kpconv {

/// The graph of a KPConvD or KPConvX checkpoint, as in `import_network`. `path` is for messages.
Network import_kpnext(const KpnextParameters& parameters, Tensors tensors, const std::filesystem::path& path,
                      const ModelOptions& options);

}  // namespace kpconv
