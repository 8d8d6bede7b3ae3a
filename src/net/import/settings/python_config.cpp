#include "net/import/settings/python_config.hpp"

#include <algorithm>
#include <span>
#include <vector>

#include "core/fail.hpp"

namespace kpconv {
namespace {

using Tokens = std::span<const std::string_view>;

/// Strings with their quotes, words and marks. Comments and blanks are dropped.
std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  for (size_t at = 0; at < text.size();) {
    const char first = text[at];
    const bool quoted = first == '\'' || first == '"';
    const size_t end = std::min(text.size(), first == '#' ? text.find_first_of("\r\n", at)
                                             : quoted     ? text.find(first, at + 1)
                                                          : text.find_first_of(" \t\r\n#'\"=,()[]{}", at));
    const size_t length = std::max<size_t>(end - at + (quoted ? 1 : 0), 1);
    if (first != '#' && static_cast<unsigned char>(first) > ' ') tokens.push_back(text.substr(at, length));
    at += length;
  }
  return tokens;
}

/// From the bracket that ends `opening` to its partner. Empty if that is nowhere.
std::string bracket_as_yaml(Tokens tokens, const std::vector<std::string_view>& opening) {
  const auto found = std::ranges::search(tokens, opening);
  if (found.empty()) return {};
  std::string yaml;
  std::string closers;
  for (auto token = found.end() - 1; token != tokens.end(); ++token) {
    if (*token == "(" || *token == "[" || *token == "{") {
      const bool mapping = *token == "{" || token[-1] == "dict";
      // A call such as np.sqrt(2) becomes the text "np.sqrt<2>".
      const bool nested = token[-1].find_first_of("=,([{") == 0;
      yaml += mapping ? '{' : nested ? '[' : '<';
      closers += mapping ? '}' : nested ? ']' : '>';
    } else if (*token == ")" || *token == "]" || *token == "}") {
      yaml += closers.back();
      closers.pop_back();
      if (closers.empty()) return yaml;
    } else if (*token != "dict") {
      yaml += *token == "=" ? ": " : *token;
    }
  }
  return {};
}

}  // namespace

std::string pointcept_config_as_yaml(std::string_view python, std::string_view name) {
  const std::vector<std::string_view> tokens = tokens_of(python);
  const std::string backbone = bracket_as_yaml(tokens, {"backbone", "=", "dict", "("});
  if (backbone.empty())
    fail(ErrorCode::invalid_file,
         "{} has no 'backbone=dict(...)', as the config.py of a Pointcept experiment has", name);
  return fmt::format("backbone: {}\ndata:\n  names: {}\n", backbone,
                     bracket_as_yaml(tokens, {"names", "=", "["}));
}

}  // namespace kpconv
