#pragma once

#include <functional>
#include <memory>

#include "core/numbers.hpp"

namespace kpconv {

/// One piece of a parallel loop. Pieces that run at the same time have different workers.
struct Chunk {
  int64_t begin;
  int64_t end;
  int64_t index;  ///< `begin / grain`.
  int worker;     ///< Below `Threads::count()`.
};

/// The library's only way to parallel loops.
class Threads {
 public:
  /// 0 is one for each core.
  explicit Threads(int limit);
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads();

  int count() const { return count_; }

  /// Calls `body(Chunk)` for every `grain` items of `[0, size)`, and passes on the first exception. Loops may
  /// nest. In a forked child it runs serially, since the parent's workers are gone.
  template <class Body>
  void parallel_for(int64_t size, int64_t grain, const Body& body) const {
    run(size, grain, &body,
        [](const void* erased, Chunk chunk) { (*static_cast<const Body*>(erased))(chunk); });
  }

 private:
  struct Arena;
  void run(int64_t size, int64_t grain, const void* body, void (*call)(const void*, Chunk)) const;

  int count_ = 1;
  std::unique_ptr<Arena> arena_;
};

/// Calls `body(i)` for each i below `count`, each on a thread of its own and 0 on the caller's, and passes on
/// the first exception. Unlike a loop's chunks, these may wait for each other or for a device.
void run_together(int count, const std::function<void(int)>& body);

}  // namespace kpconv
