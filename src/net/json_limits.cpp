#include "net/json_limits.hpp"

#include "core/fail.hpp"

namespace kpconv {

// The JSON library's own hook for this takes quadratic time in a long list of objects.
void check_json_limits(std::string_view text, std::string_view name) {
  constexpr int deepest = 64;
  constexpr int most_values = 2'000'000;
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
    if ((opens || letter == ',') && ++values > most_values)
      fail(ErrorCode::invalid_file, "{} has more than {} values", name, most_values);
  }
}

}  // namespace kpconv
