#pragma once

#include <string_view>

namespace kpconv {

/// Throws `invalid_file` if JSON nests too deeply or has too many values, each of which would take some
/// eighty bytes once parsed. The message begins with `name`.
void check_json_limits(std::string_view text, std::string_view name);

}  // namespace kpconv
