#pragma once

/// Runs a CUDA block on the host. Each of its threads is a coroutine that runs until it must wait for others.

#include <functional>

#include "emulation/tensor_core.hpp"

namespace kpconv::emulation {

/// Not for two host threads at once. Throws if some threads wait where the others never arrive.
/// `backwards` turns round the order in which warps and lanes take their turns.
void run_block(int threads, const TensorCore& core, const std::function<void()>& kernel,
               bool backwards = false);

/// For the kernel to call.
int current_thread();
/// Returns whether any thread voted yes.
bool wait_for_block(bool vote = false);

/// Once all lanes have come with the same operation, calls it with each one's operands.
using WarpOperation = void (*)(std::span<void* const, lanes> operands, const TensorCore& core);
void wait_for_warp(WarpOperation operation, void* operands);

/// The same for `Operation::run(std::span<Operation* const, lanes>, core)`.
template <class Operation>
void with_warp(Operation& own) {
  const WarpOperation run = [](std::span<void* const, lanes> operands, const TensorCore& core) {
    Operation* typed[lanes];
    for (int lane = 0; lane < lanes; ++lane) typed[lane] = static_cast<Operation*>(operands[lane]);
    Operation::run(typed, core);
  };
  wait_for_warp(run, &own);
}

enum class Factors { tf32, float16, bfloat16 };
void multiply_with_warp(Registers& registers, Factors factors);

}  // namespace kpconv::emulation
