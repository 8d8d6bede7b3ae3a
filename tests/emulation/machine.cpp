#include "emulation/machine.hpp"

#include <ucontext.h>

#include <algorithm>
#include <csetjmp>
#include <stdexcept>
#include <utility>
#include <vector>

namespace kpconv::emulation {
namespace {

enum class State { at_barrier, with_warp, finished };

struct Thread {
  std::vector<char> stack;
  std::jmp_buf place;
  State state = State::finished;
};

constexpr int max_threads = 256;
Thread all_threads[max_threads];
WarpOperation operations[max_threads];
void* operands[max_threads];
bool any_vote = false;
bool last_vote = false;
std::jmp_buf scheduler;
int current = 0;
const std::function<void()>* running_kernel = nullptr;

// swapcontext would make a system call at each switch, and a network needs hundreds of millions.
void suspend(State state) {
  all_threads[current].state = state;
  if (_setjmp(all_threads[current].place) == 0) _longjmp(scheduler, 1);
}

[[noreturn]] void serve() {
  for (;;) {
    (*running_kernel)();
    suspend(State::finished);
  }
}

void start(Thread& thread) {
  thread.stack.resize(size_t{1} << 17);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = thread.stack.data(), .ss_size = thread.stack.size()};
  makecontext(&context, serve, 0);
  setcontext(&context);
}

void resume(int index) {
  current = index;
  if (_setjmp(scheduler) != 0) return;
  if (all_threads[current].stack.empty()) start(all_threads[current]);
  _longjmp(all_threads[current].place, 1);
}

/// The state that `count` threads share, which they must.
State common_state(int first, int count) {
  const State state = all_threads[first].state;
  const auto agrees = [&](const Thread& thread) { return thread.state == state; };
  if (!std::all_of(all_threads + first, all_threads + first + count, agrees)) {
    throw std::logic_error("only some threads reach a barrier or a warp's operation");
  }
  return state;
}

template <Factors Kind>
void multiply(std::span<void* const, lanes> given, const TensorCore& core) {
  Registers* warp[lanes];
  std::ranges::transform(given, warp, [](void* registers) { return static_cast<Registers*>(registers); });
  return Kind == Factors::tf32 ? core.mma_m16n8k8(warp) : core.mma_m16n8k16(warp, Kind == Factors::bfloat16);
}

}  // namespace

// A warp runs as far ahead of the others as it can, and so does a lane, which shows a missing barrier.
void run_block(int threads, const TensorCore& core, const std::function<void()>& kernel, bool backwards) {
  running_kernel = &kernel;
  do {
    last_vote = std::exchange(any_vote, false);
    for (int turn = 0; turn < threads; turn += lanes) {
      const int first = backwards ? threads - lanes - turn : turn;
      for (;;) {
        for (int lane = 0; lane < lanes; ++lane) resume(first + (backwards ? lanes - 1 - lane : lane));
        if (common_state(first, lanes) != State::with_warp) break;
        if (std::count(operations + first, operations + first + lanes, operations[first]) != lanes)
          throw std::logic_error("the lanes of a warp have come to different operations");
        operations[first](std::span<void* const, lanes>(operands + first, lanes), core);
      }
    }
  } while (common_state(0, threads) == State::at_barrier);
}

int current_thread() { return current; }

bool wait_for_block(bool vote) {
  any_vote = any_vote || vote;
  suspend(State::at_barrier);
  return last_vote;
}

void wait_for_warp(WarpOperation operation, void* own) {
  operations[current] = operation;
  operands[current] = own;
  suspend(State::with_warp);
}

void multiply_with_warp(Registers& registers, Factors factors) {
  constexpr WarpOperation all[] = {multiply<Factors::tf32>, multiply<Factors::float16>,
                                   multiply<Factors::bfloat16>};
  wait_for_warp(all[static_cast<int>(factors)], &registers);
}

}  // namespace kpconv::emulation
