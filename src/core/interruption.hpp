#pragma once

/// Lets a caller stop long work, such as on Ctrl-C.

#include <chrono>
#include <functional>

namespace kpconv {

/// While one lives, `check_interruption` on its thread asks `should_stop`, once in so many seconds.
class Interruptible {
 public:
  Interruptible(std::function<bool()> should_stop, double seconds);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

  /// For work that must choose for itself where it stops.
  void disable();

 private:
  friend void check_interruption();

  std::function<bool()> should_stop_;
  std::chrono::duration<double> interval_;
  std::chrono::steady_clock::time_point asked_ = std::chrono::steady_clock::now();
  Interruptible* outer_;
};

/// Throws `cancelled` if this thread's `Interruptible` says to stop. It costs about as much as reading the
/// clock.
void check_interruption();

}  // namespace kpconv
