#include "net/file/json.hpp"

#include <sstream>

#include "core/fail.hpp"

namespace kpconv {
namespace {

/// A value takes some eighty bytes once parsed. The JSON library's own hook for such checks takes quadratic
/// time in a long list of objects.
void check_limits(std::string_view text, std::string_view name) {
  constexpr int deepest = 64;
  constexpr int max_values = 2'000'000;
  int depth = 0;
  int values = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\\') ++at;
    if (letter == '"') quoted = !quoted;
    if (quoted) continue;
    const bool opens = letter == '[' || letter == '{';
    if (letter == ']' || letter == '}') --depth;
    if (opens && ++depth > deepest)
      fail(ErrorCode::invalid_file, "{} nests more than {} deep", name, deepest);
    if ((opens || letter == ',') && ++values > max_values)
      fail(ErrorCode::invalid_file, "{} has more than {} values", name, max_values);
  }
}

void empty_out(Json& json) noexcept {
  if (auto* const list = json.get_ptr<Json::array_t*>()) {
    for (Json& item : *list) empty_out(item);
    list->clear();
  } else if (auto* const object = json.get_ptr<Json::object_t*>()) {
    for (auto& [key, item] : *object) empty_out(item);
    object->clear();
  }
}

}  // namespace

// Delegating makes the destructor run if this throws. Only the stream operator parses in place.
JsonDocument::JsonDocument(std::string_view text, std::string_view name) : JsonDocument() {
  check_limits(text, name);
  std::istringstream stream{std::string(text)};
  try {
    stream >> root;
  } catch (const Json::exception& error) {
    fail(ErrorCode::invalid_file, "{} is not JSON: {}", name, error.what());
  }
  if (!(stream >> std::ws).eof()) fail(ErrorCode::invalid_file, "{} is not JSON: text follows its end", name);
}

JsonDocument::~JsonDocument() { empty_out(root); }

}  // namespace kpconv
