#pragma once

/// What `torch.save` writes: a zip archive or, before PyTorch 1.6, a run of pickles and storages.

#include <filesystem>

#include "core/system.hpp"
#include "net/graph/network.hpp"

namespace kpconv {

/// Whether the file starts as a checkpoint of either format does.
bool looks_like_checkpoint(const InputFile& file);

/// The tensors of the saved dict's "model_state_dict", "state_dict" or "model", dense and as floats. Runs
/// none of the file's code.
Tensors read_checkpoint(const std::filesystem::path& path);

}  // namespace kpconv
