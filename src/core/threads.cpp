#include "core/threads.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <tuple>

#include "core/system.hpp"

namespace kpconv {
namespace {

bool workers_are_gone() {
  static const ForkWatch since_first_use;
  return since_first_use.forked();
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
  std::atomic<int64_t> next{0};
  // Workers draw chunks from one counter, which evens out clouds of uneven density.
  const auto work = [&](int worker) {
    try {
      for (int64_t index = next++; index < chunks; index = next++) {
        call(body, {index * grain, std::min(size, (index + 1) * grain), index, worker});
      }
    } catch (...) {
      next = chunks;
      throw;
    }
  };
  const auto workers = static_cast<int>(std::min<int64_t>(count_, chunks));
  if (workers <= 1 || workers_are_gone()) return work(0);
  arena_->tasks.execute([&] { tbb::parallel_for(0, workers, work, tbb::simple_partitioner()); });
}

}  // namespace kpconv
