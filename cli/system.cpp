#include "system.hpp"

#include <fnmatch.h>
#include <malloc.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

namespace kpconv::cli {
namespace {

std::atomic<int> held_signal{0};

/// Any thread may receive a signal, so it is noted by a handler and not blocked.
class SignalHold {
 public:
  SignalHold() {
    struct sigaction note {};
    note.sa_handler = [](int signal) { held_signal = signal; };
    note.sa_flags = SA_RESTART;
    for (size_t i = 0; i < signals.size(); ++i) {
      sigaction(signals[i], nullptr, &previous_[i]);
      // A job under nohup outlives its terminal.
      if (signals[i] != SIGHUP || previous_[i].sa_handler != SIG_IGN) sigaction(signals[i], &note, nullptr);
    }
  }
  SignalHold(const SignalHold&) = delete;
  SignalHold& operator=(const SignalHold&) = delete;

  ~SignalHold() {
    for (size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &previous_[i], nullptr);
    if (const int signal = held_signal.exchange(0)) std::raise(signal);
  }

 private:
  static constexpr std::array signals = {SIGINT, SIGTERM, SIGHUP};
  std::array<struct sigaction, signals.size()> previous_{};
};

}  // namespace

bool stderr_is_terminal() { return isatty(STDERR_FILENO) != 0; }

bool matches_pattern(const std::string& text, const std::string& pattern) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

void survive_file_size_limit() { std::signal(SIGXFSZ, SIG_IGN); }

void reuse_freed_memory() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
#endif
}

bool interrupted() { return held_signal != 0; }

void without_interruption(const std::function<void()>& action) {
  const SignalHold hold;
  action();
}

}  // namespace kpconv::cli
