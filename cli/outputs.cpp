#include "outputs.hpp"

#include <array>
#include <atomic>
#include <csignal>

namespace kpconv::cli {
namespace {

namespace fs = std::filesystem;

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

std::vector<fs::path> model_files(const fs::path& model) {
  std::error_code error;
  const bool folder = fs::is_directory(model, error);
  std::vector<fs::path> files = {model};
  for (const char* settings : {"parameters.txt", "parameters.json"}) {
    files.push_back((folder ? model : model.parent_path()) / settings);
    if (!folder) files.push_back(model.parent_path() / ".." / settings);
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(model / "checkpoints", error)) {
    if (entry.path().extension() == ".tar") files.push_back(entry.path());
  }
  return files;
}

bool interrupted() { return held_signal != 0; }

void without_interruption(const std::function<void()>& action) {
  const SignalHold hold;
  action();
}

}  // namespace kpconv::cli
