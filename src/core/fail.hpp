#pragma once

#include <fmt/format.h>

#include <utility>

#include <kpconv/error.hpp>

namespace kpconv {

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> message, Args&&... args) {
  throw Error(code, fmt::format(message, std::forward<Args>(args)...));
}

/// Refuses a caller's argument.
template <class... Args>
void require(bool condition, fmt::format_string<Args...> message, Args&&... args) {
  if (!condition) fail(ErrorCode::invalid_argument, message, std::forward<Args>(args)...);
}

/// What a public object points to, which is nothing after a move.
template <class Pointer>
auto& held(const Pointer& pointer, const char* owner) {
  require(pointer != nullptr, "this {} was moved from", owner);
  return *pointer;
}

}  // namespace kpconv
