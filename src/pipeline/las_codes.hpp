#pragma once

/// What class codes mean in LAS, and need not mean elsewhere.

#include <array>
#include <cstdint>

namespace kpconv {

constexpr std::array<std::int32_t, 2> noise_codes{7, 18};

}  // namespace kpconv
