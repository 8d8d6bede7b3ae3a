#pragma once

#include <string>
#include <string_view>

namespace kpconv {

/// The literals of a Pointcept `config.py` that shape a network: the arguments of `backbone=dict(...)` as the
/// section "backbone", and `names=[...]` under "data". Nothing is run, so an expression stays text. Throws
/// `invalid_file` if there is no such call.
std::string pointcept_config_as_yaml(std::string_view python, std::string_view name);

}  // namespace kpconv
