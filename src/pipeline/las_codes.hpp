#pragma once

/// What class codes mean in LAS, and need not mean elsewhere.

#include <array>

#include <kpconv/cloud.hpp>

namespace kpconv {

constexpr std::array<std::int32_t, 2> noise_codes{7, 18};

inline bool is_las(const Cloud& cloud) { return cloud.format().starts_with("LA"); }

}  // namespace kpconv
