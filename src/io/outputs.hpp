#pragma once

/// Which existing files a command may replace.

#include <kpconv/outputs.hpp>

#include "core/system.hpp"

namespace kpconv {

/// Ends the name of a training's log, which a folder of clouds may hold.
constexpr const char* training_log_suffix = ".log.csv";

/// The outputs, with the labels that are written beside each KITTI scan.
std::vector<std::filesystem::path> with_partners(const std::vector<std::filesystem::path>& outputs);

/// Throws `invalid_argument` with their names, if there are any.
void refuse_to_replace(const std::vector<std::filesystem::path>& files);

}  // namespace kpconv
