#pragma once

#include <kpconv/context.hpp>

#include "commands.hpp"

namespace kpconv::cli {

/// A context whose warnings and progress reach the user.
Context open_context(const DeviceArguments& device);

/// The same, and says which device it is and why.
Context open_and_announce(const DeviceArguments& device);

/// The same, but "auto" takes the CPU for work that one of its threads does in `seconds`, if all of them are
/// done before a GPU has started.
Context open_and_announce(const DeviceArguments& device, double seconds);

/// For commands whose time goes into files.
inline Context open_cpu() { return open_context({.name = "cpu"}); }

}  // namespace kpconv::cli
