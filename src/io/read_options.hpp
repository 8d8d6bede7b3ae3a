#pragma once

#include <fmt/ranges.h>

#include <string>

#include <kpconv/cloud.hpp>

namespace kpconv {

/// Differs for options that read a file differently. Training checkpoints hold this text, so a new option may
/// add to it only where it is set.
inline std::string text_of(const ReadOptions& options) {
  const auto& [units, columns, decimal_mark, class_field] = options;
  std::string text;
  if (units)
    text = fmt::format("{} {} {}", units->horizontal, units->vertical, units->degrees ? "degrees " : "");
  return fmt::format("{}{} {}{}", text, columns, int{decimal_mark}, class_field);
}

}  // namespace kpconv
