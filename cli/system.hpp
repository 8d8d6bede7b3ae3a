#pragma once

/// The program's calls to the operating system.

#include <functional>
#include <string>

namespace kpconv::cli {

bool stderr_is_terminal();

/// As the shell matches `*`, `?` and `[]`.
bool matches_pattern(const std::string& text, const std::string& pattern);

/// Makes a limit on file size fail a write, which cleans up, and not kill the process.
void survive_file_size_limit();

/// Lets the heap keep freed batches for the next, since fresh pages from the system must be cleared.
void reuse_freed_memory();

/// Runs an action that makes a temporary file. Ctrl-C and the like take effect once the file is gone.
void without_interruption(const std::function<void()>& action);

/// Whether such a signal is waiting, so that a long action can end early.
bool interrupted();

}  // namespace kpconv::cli
