#pragma once

/// Which existing files a command may replace.

#include <kpconv/outputs.hpp>

#include "core/system.hpp"

namespace kpconv {

/// The outputs, with the labels that are written beside each KITTI scan.
std::vector<std::filesystem::path> with_partners(const std::vector<std::filesystem::path>& outputs);

/// Throws `invalid_argument` with their names, if there are any.
void refuse_to_replace(const std::vector<std::filesystem::path>& files);

}  // namespace kpconv
