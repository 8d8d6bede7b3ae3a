#include "cuda/cuda_memory.hpp"

#include <limits>
#include <mutex>
#include <set>
#include <vector>

#include "core/fail.hpp"
#include "core/system.hpp"
#include "cuda/device_scope.hpp"
#include "gpu/memory_pool.hpp"

namespace kpconv::cuda {
namespace {

/// Queued work may still use the block, and cudaFree does not promise to wait for it.
void free_when_idle(int device, void* block) noexcept {
  clean_up_on(device, cudaDeviceSynchronize);
  clean_up_on(device, [&] { return cudaFree(block); });
}

class StreamOrderedMemory final : public gpu::DeviceMemory {
 public:
  StreamOrderedMemory(int device, std::string device_id, cudaStream_t stream)
      : device_(device), device_id_(std::move(device_id)), stream_(stream) {
    const DeviceScope scope(device);
    // The device's default pool is shared with the rest of the program, whose settings are not ours to
    // change.
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = device;
    cudaMemPool_t pool = nullptr;
    check(cudaMemPoolCreate(&pool, &properties), "make a memory pool");
    pool_ = {pool, {device}};
    uint64_t kept_bytes = UINT64_MAX;
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes), "make a memory pool");
  }

  ~StreamOrderedMemory() override {
    if (since_made_.forked()) std::ignore = pool_.release();
  }

  void* allocate(size_t bytes) override {
    const DeviceScope scope(device_);
    void* block = nullptr;
    const auto attempt = [&] {
      return allocated(cudaMallocFromPoolAsync(&block, bytes, pool_.get(), stream_));
    };
    if (is_capturing(stream_)) {
      if (!attempt()) gpu::refuse_allocation(device_id_, 0, bytes);
      const std::lock_guard lock(mutex_);
      return *captured_.insert(block).first;
    }
    if (attempt()) return block;
    check(cudaStreamSynchronize(stream_), "finish its work");
    check(cudaMemPoolTrimTo(pool_.get(), 0), "free memory");
    if (attempt()) return block;
    gpu::refuse_allocation(device_id_, attribute(cudaMemPoolAttrUsedMemCurrent), bytes);
  }

  void release(void* block) noexcept override {
    // In a forked child, the lock and the driver may be held by threads that are gone.
    if (since_made_.forked()) return;
    const std::lock_guard lock(mutex_);
    if (closed_) return free_when_idle(device_, block);
    clean_up_on(device_, [&] {
      const bool is_captured = captured_.erase(block) > 0;
      if (!is_capturing(stream_)) {
        free_deferred();
      } else if (!is_captured) {
        // A capture may free only what it has allocated.
        deferred_.push_back(block);
        return cudaSuccess;
      }
      return cudaFreeAsync(block, stream_);
    });
  }

  void close() noexcept override {
    const std::lock_guard lock(mutex_);
    if (std::exchange(closed_, true)) return;
    clean_up_on(device_, [&] {
      free_deferred();
      return cudaStreamSynchronize(stream_);
    });
    uint64_t kept_bytes = 0;
    clean_up_on(device_, [&] {
      return cudaMemPoolSetAttribute(pool_.get(), cudaMemPoolAttrReleaseThreshold, &kept_bytes);
    });
    clean_up_on(device_, [&] { return cudaMemPoolTrimTo(pool_.get(), 0); });
  }

  size_t peak_bytes() override { return attribute(cudaMemPoolAttrUsedMemHigh); }

 private:
  void free_deferred() {
    for (void* block : std::exchange(deferred_, {})) check(cudaFreeAsync(block, stream_), "free memory");
  }

  uint64_t attribute(cudaMemPoolAttr which) const {
    const DeviceScope scope(device_);
    uint64_t value = 0;
    check(cudaMemPoolGetAttribute(pool_.get(), which, &value), "describe its memory");
    return value;
  }

  int device_;
  std::string device_id_;
  cudaStream_t stream_;
  Owned<cudaMemPool_t, cudaMemPoolDestroy> pool_;
  ForkWatch since_made_;
  std::mutex mutex_;
  bool closed_ = false;
  std::set<void*> captured_;
  std::vector<void*> deferred_;
};

/// For the virtual GPUs and older Jetsons that have no pools.
class PlainMemory final : public gpu::MemoryPool {
 public:
  PlainMemory(int device, const std::string& device_id)
      : MemoryPool(device_id, std::numeric_limits<size_t>::max()), device_(device) {}

 private:
  void* allocate_block(size_t bytes) override {
    const DeviceScope scope(device_);
    void* block = nullptr;
    return allocated(cudaMalloc(&block, bytes)) ? block : nullptr;
  }

  void free_block(void* block) noexcept override { free_when_idle(device_, block); }

  int device_;
};

class CallersMemory final : public gpu::DeviceMemory {
 public:
  CallersMemory(int device, CudaAllocator callers) : device_(device), callers_(std::move(callers)) {}

  void* allocate(size_t bytes) override {
    const DeviceScope scope(device_);
    void* const block = callers_.allocate(bytes);
    if (block == nullptr) fail(ErrorCode::out_of_memory, "cuda_allocator had no room for {} bytes", bytes);
    if (reinterpret_cast<uintptr_t>(block) % 16 == 0) return block;
    callers_.release(block);
    fail(ErrorCode::invalid_argument, "cuda_allocator gave an address that is no multiple of 16");
  }

  void release(void* block) noexcept override {
    if (!since_made_.forked()) callers_.release(block);
  }

  void close() noexcept override {}
  size_t peak_bytes() override { fail(ErrorCode::unsupported, "only cuda_allocator knows its peak"); }

 private:
  int device_;
  CudaAllocator callers_;
  ForkWatch since_made_;
};

}  // namespace

std::shared_ptr<gpu::DeviceMemory> open_memory(int device, const std::string& device_id, cudaStream_t stream,
                                               const CudaAllocator& callers) {
  if (callers.allocate) return std::make_shared<CallersMemory>(device, callers);
  if (device_attribute(device, cudaDevAttrMemoryPoolsSupported) == 0)
    return std::make_shared<PlainMemory>(device, device_id);
  return std::make_shared<StreamOrderedMemory>(device, device_id, stream);
}

}  // namespace kpconv::cuda
