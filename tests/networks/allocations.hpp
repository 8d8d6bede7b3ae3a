#pragma once

#include <cstdint>

namespace kpconv::test {

/// How often this program has called `operator new`, on any thread.
std::int64_t allocation_count();

}  // namespace kpconv::test
