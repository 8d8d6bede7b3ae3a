#pragma once

#include <memory>
#include <utility>

#include <kpconv/context.hpp>

#include "core/access.hpp"
#include "gpu/arguments.hpp"
#include "gpu/device_memory.hpp"
#include "gpu/kernel_list.hpp"
#include "gpu/tuning.hpp"

namespace kpconv::gpu {

class GpuBackend;

/// The shape of a launch. It may run as several sub-launches of its blocks, so a kernel learns its place only
/// from `block_index` and `item_index`, and no block waits for another.
struct LaunchConfig {
  int64_t blocks = 0;
  int threads = block_size;     ///< As the kernel declares.
  size_t scratch_bytes = 0;     ///< For its SCRATCH_PARAMETER.
  int64_t instructions = 8192;  ///< Roughly the most that a thread runs. It sizes the sub-launches.
};

/// Enough blocks for a thread on each item.
inline LaunchConfig covering(int64_t items) { return {divide_up(items, block_size)}; }

/// What CUDA and OpenCL each supply: one device's memory, and a queue that runs work in order. A buffer is
/// opaque and is never offset. Nothing here is asked to do no work.
class Runtime {
 public:
  explicit Runtime(std::shared_ptr<DeviceMemory> memory) : memory_(std::move(memory)) {}
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  virtual ~Runtime() { memory_->close(); }

  const std::shared_ptr<DeviceMemory>& memory() const { return memory_; }

  /// May replace the back end's portable families of operators by its own.
  virtual void override_operators(GpuBackend& /*backend*/, const ContextOptions& /*options*/) {}

  /// These two are done with the host's memory when they return, and `write` does not wait for queued work.
  virtual void write(const void* host, size_t bytes, void* buffer) = 0;
  virtual void read(const void* buffer, size_t bytes, void* host) = 0;
  virtual void copy(const void* from, size_t bytes, void* to) = 0;
  virtual void synchronize() = 0;

  /// Whether the kernels of cuda/tensor_gemm.cuh can run.
  virtual bool has_tensor_cores() { return false; }

  virtual void launch(Kernel kernel, LaunchConfig config, Arguments arguments) = 0;

  /// A stable sort by the lowest `bits` of the keys, from 1 to 32. The arrays may be exchanged for others.
  virtual void sort_pairs(Array<uint32_t>& keys, Array<int32_t>& values, int bits) = 0;

  /// Replaces each value by the sum of those before it.
  virtual void exclusive_sum(Array<int32_t>& values) = 0;

 protected:
  template <class T>
  Array<T> allocate(int64_t rows, int64_t cols = 1) const {
    return detail::Access::make<Array<T>>(memory_, rows, cols);
  }

 private:
  std::shared_ptr<DeviceMemory> memory_;
};

}  // namespace kpconv::gpu
