#pragma once

#include <vector>

#include <kpconv/context.hpp>

namespace kpconv {

/// The part of `selftest` that covers a rigid network's forward pass. It is quick enough to precede every use
/// of a GPU that "auto" chose.
std::vector<SelfTestResult> core_selftest(Context& context);

}  // namespace kpconv
