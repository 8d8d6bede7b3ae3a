#include "gpu/memory_pool.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "core/fail.hpp"

namespace kpconv::gpu {
namespace {

constexpr size_t smallest_block = 512;
constexpr size_t mebibyte = size_t{1} << 20;

/// Work of ever-changing sizes leaves blocks that nothing fits. They go once they hold this many times the
/// most that was ever in use.
constexpr size_t max_idle_per_peak = 4;
constexpr size_t negligible_idle_bytes = 64 * mebibyte;

/// Four sizes to each doubling, which wastes at most a fifth of a block.
size_t class_size(size_t bytes) {
  if (bytes <= smallest_block) return smallest_block;
  const size_t step = std::bit_floor(bytes) / 4;
  return (bytes + step - 1) / step * step;
}

}  // namespace

void refuse_allocation(std::string_view device_id, size_t used_bytes, size_t bytes) {
  fail(ErrorCode::out_of_memory,
       "{} is out of memory: {} MiB are in use here and {} MiB more are needed; close other programs that "
       "use it, pass fewer points at a time, or use the CPU",
       device_id, used_bytes / mebibyte, (bytes + mebibyte - 1) / mebibyte);
}

MemoryPool::MemoryPool(std::string device_id, size_t largest_block, size_t capacity)
    : device_id_(std::move(device_id)),
      largest_block_(largest_block),
      capacity_(capacity),
      reusing_(std::getenv("KPCONV_NO_MEMORY_POOL") == nullptr) {}

void* MemoryPool::allocate(size_t bytes) {
  if (bytes > largest_block_) {
    fail(ErrorCode::out_of_memory,
         "an array of {} MiB is needed, and {} holds none above {} MiB; pass fewer points at a time, or use "
         "the CPU",
         (bytes + mebibyte - 1) / mebibyte, device_id_, largest_block_ / mebibyte);
  }
  const std::lock_guard lock(mutex_);
  if (reusing_) bytes = std::min(class_size(bytes), largest_block_);
  SizeClass& size_class = classes_[bytes];
  void* block = nullptr;
  if (size_class.idle.empty() || !reusing_) {
    block = add_block(bytes, size_class);
  } else {
    block = size_class.idle.back();
    size_class.idle.pop_back();
    idle_bytes_ -= bytes;
  }
  used_bytes_ += bytes;
  peak_bytes_ = std::max(peak_bytes_, used_bytes_);
  return block;
}

void* MemoryPool::add_block(size_t bytes, SizeClass& size_class) {
  if (idle_bytes_ > std::max(max_idle_per_peak * peak_bytes_, negligible_idle_bytes)) free_idle_blocks();
  size_class.idle.reserve(std::bit_ceil(size_class.blocks + 1));
  const auto try_to_allocate = [&] {
    return used_bytes_ + idle_bytes_ + bytes <= capacity_ ? allocate_block(bytes) : nullptr;
  };
  void* block = try_to_allocate();
  if (block == nullptr) {
    free_idle_blocks();
    block = try_to_allocate();
  }
  if (block == nullptr) refuse_allocation(device_id_, used_bytes_, bytes);
  try {
    block_sizes_.emplace(block, bytes);
  } catch (...) {
    free_block(block);
    throw;
  }
  ++size_class.blocks;
  return block;
}

void MemoryPool::release(void* block) noexcept {
  // In a forked child, the lock and the driver may be held by threads that are gone.
  if (since_made_.forked()) return;
  const std::lock_guard lock(mutex_);
  const size_t bytes = block_sizes_.find(block)->second;
  classes_.find(bytes)->second.idle.push_back(block);
  used_bytes_ -= bytes;
  idle_bytes_ += bytes;
  if (closed_) free_idle_blocks();
}

void MemoryPool::trim() noexcept {
  const std::lock_guard lock(mutex_);
  free_idle_blocks();
}

void MemoryPool::close() noexcept {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  free_idle_blocks();
}

void MemoryPool::free_idle_blocks() noexcept {
  for (auto& [bytes, size_class] : classes_) {
    for (void* block : size_class.idle) {
      free_block(block);
      block_sizes_.erase(block);
    }
    size_class.blocks -= size_class.idle.size();
    size_class.idle.clear();
  }
  idle_bytes_ = 0;
}

}  // namespace kpconv::gpu
