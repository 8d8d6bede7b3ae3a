#pragma once

#include <filesystem>

#include "net/graph/network.hpp"

namespace kpconv {

bool is_predator(const Tensors& tensors);

/// The graph of the encoder and its projection, as in `import_network`. The graph network, and the decoder
/// that needs it, are left out. `path` is for messages.
Network import_predator(Tensors tensors, const std::filesystem::path& path, const ModelOptions& options);

}  // namespace kpconv
