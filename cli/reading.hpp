#pragma once

#include <kpconv/cloud.hpp>

#include "commands.hpp"

namespace kpconv::cli {

/// Throws `WrongCall` for a malformed value.
ReadOptions read_options(const ReadArguments& arguments);

}  // namespace kpconv::cli
