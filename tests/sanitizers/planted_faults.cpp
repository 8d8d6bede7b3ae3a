// Commits the fault that its argument names. Most lie to the library, so that the report must come from
// there.

#include <oneapi/tbb/global_control.h>

#include <algorithm>
#include <latch>
#include <limits>
#include <map>
#include <string>

#include <kpconv/operators.hpp>

#include "core/access.hpp"
#include "core/threads.hpp"
#include "cpu/arena.hpp"

namespace kpconv {
namespace {

Array<float> three_floats(const std::shared_ptr<detail::Allocator>& allocator) {
  return detail::Access::make<Array<float>>(allocator, 3, 1);
}

void average(View<const float> column) {
  Context context("cpu");
  global_average(context, column);
}

/// Both allocators round sizes up, so this stays inside the block that they took.
void read_one_too_many(const std::shared_ptr<detail::Allocator>& allocator) {
  const Array<float> column = three_floats(allocator);
  average({column.data(), 4, 1});
}

void read_after_release() {
  const auto arena = cpu::make_arena();
  const View<float> released = three_floats(arena).view();
  average(released);
}

void overflow() {
  Threads(1).parallel_for(std::numeric_limits<int64_t>::max(), 2, [](Chunk) {});
}

void leak() {
  // Many, since a stale copy of an address would hide one.
  for (int i = 0; i < 100; ++i) detail::heap_allocator()->allocate(100);
}

void race_between_chunks() {
  const tbb::global_control whatever_the_cores(tbb::global_control::max_allowed_parallelism, 2);
  std::latch both_began(2);
  int64_t sum = 0;
  Threads(2).parallel_for(2, 1, [&](Chunk chunk) {
    both_began.arrive_and_wait();
    sum += chunk.end;
  });
}

void race_between_contexts() {
  const float one = 1;
  float shared_result = 0;
  std::latch both_began(2);
  run_together(2, [&](int) {
    Context context("cpu");
    both_began.arrive_and_wait();
    global_average(context, {&one, 1, 1}, {}, {&shared_result, 1, 1});
  });
}

}  // namespace
}  // namespace kpconv

int main(int /*argc*/, char** argv) {
  using namespace kpconv;
  const std::map<std::string, void (*)()> faults{
      {"none", [] { average(three_floats(cpu::make_arena()).view()); }},
      {"arena_overrun", [] { read_one_too_many(cpu::make_arena()); }},
      {"heap_overrun", [] { read_one_too_many(detail::heap_allocator()); }},
      {"read_after_release", read_after_release},
      {"overflow", overflow},
      {"leak", leak},
      {"race_between_chunks", race_between_chunks},
      {"race_between_contexts", race_between_contexts}};
  faults.at(argv[1])();
}
