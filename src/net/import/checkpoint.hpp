#pragma once

/// What `torch.save` writes: a zip archive or, before PyTorch 1.6, a run of pickles and storages.

#include <filesystem>
#include <map>
#include <string>

#include "core/system.hpp"
#include "net/network.hpp"

namespace kpconv {

/// Whether the file starts as a checkpoint of either format does.
bool looks_like_checkpoint(const InputFile& file);

/// The tensors of the saved dict's `entry`, dense and as floats. Runs none of the file's code.
std::map<std::string, Tensor> read_checkpoint(const std::filesystem::path& path, const std::string& entry);

}  // namespace kpconv
