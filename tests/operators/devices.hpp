#pragma once

#include <functional>
#include <string>

#include <kpconv/context.hpp>

namespace kpconv::test {

/// Runs `check` on the CPU with each instruction set that this machine has, and on every usable device. Where
/// the variable KPCONV_TEST_DEVICES is set, only on the back ends that it names, such as "cpu,opencl". It may
/// also name "emulated", for CUDA's own kernels on the host.
void on_every_device(const std::function<void(Context&)>& check);

/// The same, but with only the best instruction set.
void on_every_backend(const std::function<void(Context&)>& check);

/// Runs `check` on the CPU alone, with these options.
void on_every_instruction_set(const ContextOptions& options, const std::function<void(Context&)>& check);

/// Runs `check` on the CPU with several thread counts, more than the machine has cores among them.
void on_several_thread_counts(const std::function<void(Context&)>& check);

}  // namespace kpconv::test
