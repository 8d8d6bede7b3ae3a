#pragma once

#include <memory>

#include <kpconv/array.hpp>

namespace kpconv::cpu {

/// Scratch memory that is cut from a few large regions and joined again when released, so that a pass touches
/// little more than its peak and a repeated pass asks the system for nothing. Thread-safe.
std::shared_ptr<detail::Allocator> make_arena();

}  // namespace kpconv::cpu
