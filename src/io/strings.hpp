#pragma once

/// Names and numbers in files. Nothing here depends on the locale.

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace kpconv::io {

std::string_view without_byte_order_mark(std::string_view text);

std::string lower_case(std::string_view text);

/// Equal but for the case of ASCII letters.
bool same_name(std::string_view a, std::string_view b);

/// The start of some text from a file, in quotes and safe to show in a message.
std::string excerpt(std::string_view text);

/// The first names and a count of the rest, for a message. All of LAS's own fields fit by default.
std::string listed(const std::vector<std::string>& names, std::string_view separator = ", ",
                   std::size_t max_named = 40);

/// Removes the first word, and the blanks before it, from `text` and returns it. Empty if there is none.
std::string_view take_word(std::string_view& text);

/// Without the blanks round it.
std::string_view trimmed(std::string_view text);

/// How the first line ends.
std::string_view newline_of(std::string_view text);

/// Removes a line from `text` and returns it without its end.
std::string_view take_line(std::string_view& text, std::string_view newline);

/// The same for the next line that is not blank. Empty if there is none.
std::string_view take_filled_line(std::string_view& text, std::string_view newline);

/// The number that the whole of `word` spells.
std::optional<double> parse_number(std::string_view word);

/// With spaces for the ends of lines in it, for a comment that moves to a file whose lines end otherwise.
std::string as_one_line(std::string_view text);

/// Names that differ in more than their letter case.
class TakenNames {
 public:
  TakenNames() = default;
  TakenNames(std::initializer_list<std::string_view> names);

  bool has(std::string_view name) const { return lowered_.contains(lower_case(name)); }
  /// Takes the name, with a number at its end if it was taken already.
  std::string claim(const std::string& name);

 private:
  std::set<std::string> lowered_;
};

}  // namespace kpconv::io
