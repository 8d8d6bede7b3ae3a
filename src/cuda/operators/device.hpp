#pragma once

/// CUDA's own operators. They make no call to CUDA, so the emulator runs them too.

#include <memory>
#include <span>

#include "cuda/kernels/params.hpp"
#include "gpu/gpu_backend.hpp"

namespace kpconv::cuda {

/// Launches that run one after the other, for the price of one.
class LaunchGraph {
 public:
  virtual ~LaunchGraph() = default;

  /// These two take the place of the first and the last launch, whose kernels they must have.
  virtual void run(const Launch& first, const Launch& last) = 0;
};

/// What they need beside a `gpu::Runtime`, on the same stream.
class Device : public Queue {
 public:
  virtual std::unique_ptr<LaunchGraph> make_graph(std::span<const Launch> launches) = 0;
  virtual bool capturing() = 0;

  /// A word of host memory that kernels can write. It is zero at first.
  virtual unsigned long long* host_word() = 0;

  bool has_watchdog = false;
};

/// Puts them in the place of the back end's portable ones. `device` must live as long as the back end works.
void override_operators(gpu::GpuBackend& backend, Device& device, const Kernels& kernels,
                        const ContextOptions& options);

}  // namespace kpconv::cuda
