#pragma once

/// Runs a CUDA block on the host. Each of its threads is a coroutine that runs until it must wait for others.

#include <functional>

#include "emulation/tensor_core.hpp"

namespace kpconv::emulation {

/// Not for two host threads at once. Throws if some threads wait where the others never arrive.
void run_block(int threads, const TensorCore& core, const std::function<void()>& kernel);

/// For the kernel to call.
int current_thread();
void wait_for_block();
void multiply_with_warp(Registers& registers);

}  // namespace kpconv::emulation
