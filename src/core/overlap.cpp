#include "core/overlap.hpp"

#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>

namespace kpconv {

void beside(const Threads& threads, const std::function<void()>& main,
            std::span<const std::function<void()>> tasks, int lanes) {
  std::atomic<size_t> next{0};
  std::atomic<int> free_lanes{lanes};
  const auto run_tasks = [&] {
    if (free_lanes-- <= 0) return;
    for (size_t index = next++; index < tasks.size(); index = next++) tasks[index]();
  };
  const std::thread::id caller = std::this_thread::get_id();
  bool main_began = false;
  const int64_t chunks = std::min<int64_t>(std::min<int64_t>(lanes, std::ssize(tasks)) + 1, threads.count());
  threads.parallel_for(chunks, 1, [&](Chunk) {
    if (chunks > 1 && std::this_thread::get_id() == caller && !std::exchange(main_began, true)) main();
    run_tasks();
  });
  // A loop need not give its caller a chunk.
  if (!main_began) main();
}

}  // namespace kpconv
