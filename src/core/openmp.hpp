#pragma once

/// Runs parallel loops on a host program's OpenMP threads. Those spin for milliseconds after each of the
/// host's own loops, so our workers would have to compete with them for the cores.

#include <functional>

namespace kpconv {

/// `GOMP_parallel`, which GCC's, LLVM's and Intel's runtimes all have.
using OpenMpParallel = void (*)(void (*work)(void*), void* data, unsigned threads, unsigned flags);

/// While one lives, the loops that its thread starts use this runtime, or oneTBB if it is null.
class OpenMpScope {
 public:
  explicit OpenMpScope(OpenMpParallel parallel);
  OpenMpScope(const OpenMpScope&) = delete;
  OpenMpScope& operator=(const OpenMpScope&) = delete;
  ~OpenMpScope();

  static bool active();

  /// Calls `work(i)` once for each i below `count`, on a team of `threads`, and passes on the first
  /// exception.
  static void run(int threads, int count, const std::function<void(int)>& work);

 private:
  OpenMpParallel outer_;
};

}  // namespace kpconv
