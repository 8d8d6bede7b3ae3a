#pragma once

/// The model file. docs/models.md defines the format, and every file once written must keep opening.

#include <filesystem>

#include "net/network.hpp"

namespace kpconv {

/// The network is complete.
Network read_model_file(const std::filesystem::path& path);

/// `complete_network` for one that came from `path`, so that what does not fit throws `invalid_file`.
Network completed(Network network, const std::filesystem::path& path);

void write_model_file(const Network& network, const std::filesystem::path& path);

}  // namespace kpconv
