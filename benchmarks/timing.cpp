#include "timing.hpp"

#include <benchmark/benchmark.h>

#include <chrono>
#include <thread>
#include <utility>

namespace kpconv::bench {
namespace {

using Clock = std::chrono::steady_clock;

/// The least time that one side of a pair is measured for. A longer run than this needs no warm cache.
constexpr std::chrono::milliseconds turn{20};

/// Prepares the work on first use, and warms it up if other work came before.
void make_ready(Work& work, const Prepare& prepare) {
  static const Work* previous = nullptr;
  static bool threads_spin = false;
  if (!work.run) work = prepare();
  if (std::exchange(previous, &work) == &work) return;
  if (std::exchange(threads_spin, work.leaves_threads_spinning))
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  work.run();
}

/// The mean of the runs of one turn, without a short first one, which only fills the caches.
double seconds_in_turn(const Work& work) {
  Clock::time_point start = Clock::now();
  work.run();
  int runs = 1;
  if (Clock::now() - start < turn) {
    start = Clock::now();
    for (runs = 0; runs == 0 || Clock::now() - start < turn; ++runs) work.run();
  }
  return std::chrono::duration<double>(Clock::now() - start).count() / runs;
}

}  // namespace

void add(const std::string& name, const Prepare& prepare) {
  const auto time = [prepare, work = std::make_shared<Work>()](benchmark::State& state) {
    make_ready(*work, prepare);
    for ([[maybe_unused]] auto iteration : state) work->run();
    if (work->points > 0) state.counters["points"] = static_cast<double>(work->points);
    if (work->flops > 0)
      state.counters["FLOP/s"] = {work->flops, benchmark::Counter::kIsIterationInvariantRate};
  };
  benchmark::RegisterBenchmark(name.c_str(), time)->UseRealTime()->Unit(benchmark::kMillisecond);
}

void add_beside(const std::string& name, const Prepare& prepare, const Prepare& prepare_baseline) {
  const auto time = [=, work = std::make_shared<Work>(),
                     baseline = std::make_shared<Work>()](benchmark::State& state) {
    if (!work->run) {
      make_ready(*work, prepare);
      make_ready(*baseline, prepare_baseline);
    }
    for ([[maybe_unused]] auto iteration : state) {
      const double seconds = seconds_in_turn(*work);
      state.SetIterationTime(seconds);
      state.counters["ratio"] = seconds / seconds_in_turn(*baseline);
    }
  };
  benchmark::RegisterBenchmark(name.c_str(), time)
      ->Iterations(1)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
}

Work ours(Context& context, int64_t points, const std::function<void()>& run) {
  return {[=, &context] {
            run();
            context.synchronize();
          },
          points};
}

}  // namespace kpconv::bench
