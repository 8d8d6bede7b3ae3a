#include "messages.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <system_error>

#include "commands.hpp"
#include "system.hpp"

namespace kpconv::cli {
namespace {

bool bar_is_shown = false;
int result_error = 0;

void print_line(std::string line, std::FILE* stream) {
  if (std::exchange(bar_is_shown, false)) std::fputs("\r\x1b[K", stderr);
  // Names that come from a file must not steer the terminal.
  std::replace_if(
      line.begin(), line.end(), [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t'; }, '?');
  line += '\n';
  const bool written = std::fputs(line.c_str(), stream) >= 0 && std::fflush(stream) == 0;
  if (!written && stream == stdout) result_error = errno;
}

const char* reason_of(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of memory" : error.what();
}

}  // namespace

void print_result_line(std::string line) { print_line(std::move(line), stdout); }
void print_message_line(std::string line) { print_line(std::move(line), stderr); }

void report(const std::exception& error) { say("kpconv: error: {}", reason_of(error)); }

void report_uncaught_exceptions() {
  std::set_terminate([] {
    try {
      if (std::current_exception()) throw;
    } catch (const std::exception& error) {
      std::fprintf(stderr, "kpconv: error: %s\n", reason_of(error));
      std::_Exit(exit_failed_job);
    }
    std::abort();
  });
}

void show_progress(std::int64_t done, std::int64_t total, int width, const std::string& note) {
  if (!stderr_is_terminal() || total <= 0) return;
  const std::string filled(std::clamp<std::int64_t>(width * done / total, 0, width), '#');
  std::fputs(fmt::format("\r[{:.<{}}] {:3}% {}\x1b[K", filled, width, 100 * done / total, note).c_str(),
             stderr);
  bar_is_shown = true;
}

void finish_results() {
  if (result_error != 0) {
    throw std::system_error(result_error, std::generic_category(), "cannot write to standard output");
  }
}

}  // namespace kpconv::cli
