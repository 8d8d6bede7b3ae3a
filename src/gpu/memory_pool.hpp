#pragma once

#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/numbers.hpp"
#include "core/system.hpp"
#include "gpu/device_memory.hpp"

namespace kpconv::gpu {

/// Keeps released blocks of device memory for the next request of their size class, so that repeated work
/// never calls the driver.
class MemoryPool : public DeviceMemory {
 public:
  /// With the environment variable KPCONV_NO_MEMORY_POOL, blocks are exact and never reused, which lets
  /// memory checkers see a kernel's stray reads and writes.
  /// `capacity` is for drivers that promise more memory than the device has.
  MemoryPool(std::string device_id, size_t largest_block, size_t capacity = SIZE_MAX);

  void* allocate(size_t bytes) final;
  void release(void* block) noexcept final;

  /// False under KPCONV_NO_MEMORY_POOL.
  bool reusing() const { return reusing_; }

  /// Frees the idle blocks.
  void trim() noexcept;
  /// Frees the idle blocks, and from now on each block as it is released.
  void close() noexcept final;

  size_t peak_bytes() final {
    const std::lock_guard lock(mutex_);
    return peak_bytes_;
  }

 protected:
  /// Null if the device is full.
  virtual void* allocate_block(size_t bytes) = 0;
  virtual void free_block(void* block) noexcept = 0;

 private:
  struct SizeClass {
    std::vector<void*> idle;  ///< With room for all its blocks, so that releasing one cannot fail.
    size_t blocks = 0;
  };

  void* add_block(size_t bytes, SizeClass& size_class);
  void free_idle_blocks() noexcept;

  const std::string device_id_;
  const size_t largest_block_;
  const size_t capacity_;
  const bool reusing_;
  const ForkWatch since_made_;
  std::mutex mutex_;
  bool closed_ = false;
  std::map<size_t, SizeClass> classes_;
  std::unordered_map<void*, size_t> block_sizes_;
  size_t used_bytes_ = 0;
  size_t peak_bytes_ = 0;
  size_t idle_bytes_ = 0;
};

}  // namespace kpconv::gpu
