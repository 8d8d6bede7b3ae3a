#include "emulation/machine.hpp"

#include <ucontext.h>

#include <algorithm>
#include <csetjmp>
#include <stdexcept>
#include <vector>

#include "gpu/tuning.hpp"

namespace kpconv::emulation {
namespace {

enum class State { at_barrier, at_mma, finished };

struct Thread {
  std::vector<char> stack;
  std::jmp_buf place;
  State state = State::finished;
};

Thread all_threads[gpu::block_size];
Registers* operands[gpu::block_size];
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
    throw std::logic_error("only some threads reach a barrier or an mma");
  }
  return state;
}

}  // namespace

// A warp runs as far ahead of the others as it can, which shows a missing barrier.
void run_block(int threads, const TensorCore& core, const std::function<void()>& kernel) {
  running_kernel = &kernel;
  do {
    for (int first = 0; first < threads; first += lanes) {
      for (;;) {
        for (int lane = 0; lane < lanes; ++lane) resume(first + lane);
        if (common_state(first, lanes) != State::at_mma) break;
        core.mma_m16n8k8(std::span<Registers* const, lanes>(operands + first, lanes));
      }
    }
  } while (common_state(0, threads) == State::at_barrier);
}

int current_thread() { return current; }

void wait_for_block() { suspend(State::at_barrier); }

void multiply_with_warp(Registers& registers) {
  operands[current] = &registers;
  suspend(State::at_mma);
}

}  // namespace kpconv::emulation
