#include "io/strings.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <span>

namespace kpconv::io {
namespace {

char lower(char letter) { return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 32) : letter; }
bool is_blank(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }

}  // namespace

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) letter = lower(letter);
  return lowered;
}

bool same_name(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](char x, char y) { return lower(x) == lower(y); });
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 60;
  std::string shown;
  for (const char letter : text.substr(0, longest)) {
    const bool plain = letter >= ' ' && letter <= '~';
    shown += plain ? std::string(1, letter) : fmt::format("\\x{:02X}", static_cast<unsigned char>(letter));
  }
  return '"' + shown + (text.size() > longest ? "...\"" : "\"");
}

std::string listed(const std::vector<std::string>& names, std::string_view separator, std::size_t max_named) {
  if (names.size() <= max_named) return fmt::to_string(fmt::join(names, separator));
  return fmt::format("{}, and {} more", fmt::join(std::span(names).first(max_named), separator),
                     names.size() - max_named);
}

std::string_view take_word(std::string_view& text) {
  const auto first = std::find_if_not(text.begin(), text.end(), is_blank);
  const auto last = std::find_if(first, text.end(), is_blank);
  text = {last, text.end()};
  return {first, last};
}

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string_view newline_of(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
  if (text.starts_with("\r\n") || text.starts_with("\r\r\n")) return "\r\n";
  return text.starts_with('\r') ? "\r" : "\n";
}

std::string_view take_line(std::string_view& text, std::string_view newline) {
  std::string_view line = text.substr(0, text.find(newline.back()));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  while (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

std::string_view take_filled_line(std::string_view& text, std::string_view newline) {
  while (!text.empty()) {
    const std::string_view line = take_line(text, newline);
    if (!trimmed(line).empty()) return line;
  }
  return {};
}

std::optional<double> parse_number(std::string_view word) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc() || end != word.data() + word.size()) return std::nullopt;
  return value;
}

std::string as_one_line(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(
      line, [](char letter) { return letter == '\r' || letter == '\n'; }, ' ');
  return line;
}

TakenNames::TakenNames(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) lowered_.insert(lower_case(name));
}

std::string TakenNames::claim(const std::string& name) {
  std::string free = name;
  // Starting from the count makes the first try succeed even among thousands of equal names.
  for (size_t number = lowered_.size(); has(free); ++number) free = fmt::format("{}_{}", name, number);
  lowered_.insert(lower_case(free));
  return free;
}

}  // namespace kpconv::io
