#pragma once

#include "net/file/json.hpp"

namespace kpconv {

/// Fills `root` in place. Throws `invalid_file`, with a message that begins with `name`, if the text is no
/// YAML or is past the limits.
void read_yaml(const std::string& text, std::string_view name, Json& root);

}  // namespace kpconv
