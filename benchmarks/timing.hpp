#pragma once

/// Registering work with Google Benchmark. A timing's name is "workload/work/who".

#include <functional>
#include <memory>
#include <string>

#include <kpconv/context.hpp>

namespace kpconv::bench {

struct Work {
  std::function<void()> run;
  int64_t points = 0;
  double flops = 0;
  bool leaves_threads_spinning = false;  ///< As OpenBLAS does, which would slow down the next work.
};

/// Runs once, outside the timing, and only if the timing is not filtered out.
using Prepare = std::function<Work()>;

void add(const std::string& name, const Prepare& prepare);

/// Times some work and its baseline in turns, since a shared machine's speed drifts. The time is the work's,
/// and the counter "ratio" is that over the baseline's.
void add_beside(const std::string& name, const Prepare& prepare, const Prepare& prepare_baseline);

/// Our own work has its arrays on the device, and waits for the result.
Work ours(Context& context, int64_t points, const std::function<void()>& run);

template <class T>
std::shared_ptr<Array<T>> on_device(Context& context, const Array<T>& array) {
  return std::make_shared<Array<T>>(context.to_device(array.view()));
}

template <class T>
std::shared_ptr<Array<T>> room_for(Context& context, int64_t rows, int64_t cols) {
  return std::make_shared<Array<T>>(context.allocate<T>(rows, cols));
}

}  // namespace kpconv::bench
