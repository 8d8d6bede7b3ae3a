#pragma once

#include <initializer_list>
#include <string>

#include <kpconv/context.hpp>

#include "support/catch.hpp"

namespace kpconv::test {

/// Collects a context's warnings.
struct Warnings {
  std::string text;

  Context open(const std::string& device) {
    return Context(ContextOptions{.device = device,
                                  .on_warning = [this](const std::string& line) { text += line + "\n"; }});
  }

  void check_mention(std::initializer_list<std::string> parts) const {
    for (const std::string& part : parts) {
      CAPTURE(text, part);
      CHECK(text.find(part) != std::string::npos);
    }
  }
};

}  // namespace kpconv::test
