#pragma once

/// Results go to standard output. Messages and progress go to standard error.

#include <fmt/format.h>

#include <cstdint>
#include <exception>
#include <string>
#include <utility>

namespace kpconv::cli {

void print_result_line(std::string line);
void print_message_line(std::string line);

template <class... Args>
void result(fmt::format_string<Args...> line, Args&&... args) {
  print_result_line(fmt::format(line, std::forward<Args>(args)...));
}

template <class... Args>
void say(fmt::format_string<Args...> line, Args&&... args) {
  print_message_line(fmt::format(line, std::forward<Args>(args)...));
}

void report(const std::exception& error);

/// Makes an exception that nothing can catch end the program as a failed job, and not abort it. When memory
/// is short, other libraries throw those from their destructors and their threads.
void report_uncaught_exceptions();

/// Draws a bar if standard error is a terminal. The next line of either stream wipes it.
void show_progress(std::int64_t done, std::int64_t total, int width, const std::string& note);

/// Throws if some result did not reach standard output.
void finish_results();

}  // namespace kpconv::cli
