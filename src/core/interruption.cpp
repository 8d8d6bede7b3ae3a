#include "core/interruption.hpp"

#include <utility>

#include <kpconv/error.hpp>

namespace kpconv {
namespace {

thread_local Interruptible* innermost = nullptr;

}  // namespace

Interruptible::Interruptible(std::function<bool()> should_stop, double seconds)
    : should_stop_(std::move(should_stop)), interval_(seconds), outer_(std::exchange(innermost, this)) {}

Interruptible::~Interruptible() { innermost = outer_; }

void Interruptible::disable() { should_stop_ = nullptr; }

void check_interruption() {
  Interruptible* const scope = innermost;
  if (scope == nullptr || !scope->should_stop_) return;
  if (std::chrono::steady_clock::now() - scope->asked_ < scope->interval_) return;
  if (scope->should_stop_()) throw Error(ErrorCode::cancelled, "the call was cancelled");
  scope->asked_ = std::chrono::steady_clock::now();
}

}  // namespace kpconv
