#include "core/threads.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <tuple>
#include <vector>

#include "core/fail.hpp"
#include "core/interruption.hpp"
#include "core/openmp.hpp"
#include "core/sanitizers.hpp"
#include "core/system.hpp"

namespace kpconv {
namespace {

bool workers_are_gone() {
  static const ForkWatch since_first_use;
  return since_first_use.forked();
}

[[noreturn]] void fail_to_start_thread(const std::exception& error) {
  fail(ErrorCode::out_of_memory, "out of memory or of threads ({}); use fewer threads, or raise the limits",
       error.what());
}

}  // namespace

struct Threads::Arena {
  tbb::task_arena tasks;
};

Threads::Threads(int limit) {
  if (limit == 1 || workers_are_gone()) return;
  // Asked for more than this, oneTBB prints a warning.
  const auto allowed =
      static_cast<int>(tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism));
  count_ = limit == 0 ? allowed : std::min(limit, allowed);
  arena_ = std::make_unique<Arena>();
  arena_->tasks.initialize(count_);
}

Threads::~Threads() {
  // A worker may have held the arena's locks at the fork.
  if (arena_ && workers_are_gone()) std::ignore = arena_.release();
}

void Threads::run(int64_t size, int64_t grain, const void* body, void (*call)(const void*, Chunk)) const {
  const int64_t chunks = divide_up(size, grain);
  const auto run_chunk = [&](int64_t index, int worker) {
    check_interruption();
    call(body, {index * grain, std::min(size, (index + 1) * grain), index, worker});
  };
  const auto workers = static_cast<int>(std::min<int64_t>(count_, chunks));
  if (workers <= 1 || workers_are_gone()) {
    for (int64_t index = 0; index < chunks; ++index) run_chunk(index, 0);
    return;
  }

  // Each worker begins with a stretch of its own, which keeps a layer's rows in the cache that made them.
  // Then it helps with the others', which evens out clouds of uneven density.
  struct alignas(64) Stretch {
    std::atomic<int64_t> done{0};
  };
  std::array<Stretch, 64> stretches;
  const int count = std::min<int>(workers, stretches.size());
  std::atomic<bool> failed{false};
  const auto work = [&](int worker) {
    try {
      for (int turn = 0; turn < count; ++turn) {
        const int stretch = (worker + turn) % count;
        const int64_t first = chunks * stretch / count;
        const int64_t length = chunks * (stretch + 1) / count - first;
        std::atomic<int64_t>& done = stretches[stretch].done;
        while (done < length && !failed) {
          if (const int64_t step = done++; step < length) run_chunk(first + step, worker);
        }
      }
    } catch (...) {
      failed = true;
      throw;
    }
  };
  // Always the whole team: GCC's runtime ends the threads that a smaller one leaves out.
  if (OpenMpScope::active()) return OpenMpScope::run(count_, workers, work);
  // ThreadSanitizer cannot see how oneTBB orders its work. Threads made for this loop alone order no more
  // than the loop promises, so no race hides behind a worker that two contexts share.
  if (under_thread_sanitizer) return run_together(workers, work);
  try {
    // Otherwise an exception in an outer loop would end this one early, and in silence.
    tbb::task_group_context own(tbb::task_group_context::isolated);
    arena_->tasks.execute([&] { tbb::parallel_for(0, workers, work, tbb::static_partitioner(), own); });
  } catch (const std::runtime_error& error) {
    if (failed) throw;
    fail_to_start_thread(error);
  }
}

void run_together(int count, const std::function<void(int)>& body) {
  // A future waits for its thread when it is destroyed.
  std::vector<std::future<void>> others;
  try {
    for (int index = 1; index < count; ++index) others.push_back(std::async(std::launch::async, body, index));
  } catch (const std::system_error& error) {
    fail_to_start_thread(error);
  }
  body(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace kpconv
