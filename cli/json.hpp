#pragma once

#include <nlohmann/json.hpp>

#include "messages.hpp"

namespace kpconv::cli {

using Json = nlohmann::ordered_json;

/// Names from a file need not be UTF-8, and the output must be.
inline void print_json(const Json& json) {
  print_result_line(json.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace kpconv::cli
