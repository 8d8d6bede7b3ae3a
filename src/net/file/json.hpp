#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace kpconv {

using Json = nlohmann::json;

/// Every list and object belongs in one of these, and is built in place. The JSON library's own destructor
/// allocates, which would end the process when memory has run out.
struct JsonDocument {
  JsonDocument() = default;
  /// Throws `invalid_file`, with a message that begins with `name`, if the text is no JSON or is past the
  /// limits.
  JsonDocument(std::string_view text, std::string_view name);
  JsonDocument(const JsonDocument&) = delete;
  JsonDocument& operator=(const JsonDocument&) = delete;
  ~JsonDocument();

  Json root = Json::object();
};

}  // namespace kpconv
