#pragma once

/// The model file. docs/models.md defines the format, and every file once written must keep opening.

#include <filesystem>

#include "net/network.hpp"

namespace kpconv {

/// The caller completes the network.
Network read_model_file(const std::filesystem::path& path);

void write_model_file(const Network& network, const std::filesystem::path& path);

}  // namespace kpconv
