#pragma once

/// Values of options, such as "2,3+4+5,6". What is malformed throws `WrongCall`, naming the option.

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "commands.hpp"

namespace kpconv::cli {

/// The items of a list, without the spaces around them. An empty text has none.
inline std::vector<std::string> split_list(std::string_view text, char separator, std::string_view option) {
  std::vector<std::string> items;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.size(), text.find(separator, start));
    const std::string_view item = text.substr(start, end - start);
    const size_t first = item.find_first_not_of(' ');
    if (first == std::string_view::npos)
      throw WrongCall(fmt::format("{}: '{}' has an empty item", option, text));
    items.emplace_back(item.substr(first, item.find_last_not_of(' ') + 1 - first));
    start = end + 1;
  }
  return items;
}

template <class Number>
Number parse_number(std::string_view text, std::string_view option) {
  Number number{};
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number);
  if (error != std::errc() || end != last || !std::isfinite(number)) {
    throw WrongCall(fmt::format("{}: '{}' is not a {}", option, text,
                                std::is_integral_v<Number> ? "whole number" : "number such as 0.5"));
  }
  return number;
}

/// 0 if the option was left out.
template <class Number>
Number parse_positive(const std::string& text, const char* option) {
  if (text.empty()) return 0;
  const auto number = parse_number<Number>(text, option);
  if (number <= 0) throw WrongCall(fmt::format("{}: '{}' is not positive", option, text));
  return number;
}

template <class Number>
std::vector<Number> parse_numbers(const std::string& text, const char* option) {
  std::vector<Number> numbers;
  for (const std::string& item : split_list(text, ',', option))
    numbers.push_back(parse_number<Number>(item, option));
  return numbers;
}

}  // namespace kpconv::cli
