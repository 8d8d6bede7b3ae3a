#include "cpu/arena.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "core/sanitizers.hpp"
#include "core/system.hpp"

namespace kpconv::cpu {
namespace {

constexpr int64_t cache_line = 64;
constexpr int64_t smallest_region = int64_t{64} << 20;

class Arena final : public detail::Allocator {
 public:
  Arena() { blocks_.reserve(1024); }

  ~Arena() override {
    for (const Block& region : blocks_) release_region(region);
  }

  void* allocate(size_t bytes) override {
    // The spare line keeps arrays whose size is a power of two off each other's cache sets.
    const int64_t size = round_up(static_cast<int64_t>(bytes), cache_line) + cache_line;
    const std::lock_guard lock(mutex_);
    auto block = std::ranges::find_if(blocks_, [&](const Block& b) { return !b.used && b.size >= size; });
    if (block == blocks_.end()) block = add_region(size);
    if (block->size > size) {
      block = blocks_.insert(block + 1, {block->address + size, block->size - size, false, false}) - 1;
      block->size = size;
    }
    block->used = true;
    unpoison(block->address, bytes);
    return block->address;
  }

  void release(void* address) noexcept override {
    const std::lock_guard lock(mutex_);
    const auto block = std::ranges::find(blocks_, address, &Block::address);
    poison(address, block->size);
    block->used = false;
    join_with_next(block);
    if (block != blocks_.begin()) join_with_next(block - 1);
  }

  Memory memory() const noexcept override { return Memory::host; }

 private:
  struct Block {
    std::byte* address;
    int64_t size;
    bool used;
    bool starts_region;
  };
  using Position = std::vector<Block>::iterator;

  void join_with_next(Position block) {
    const auto next = block + 1;
    if (next == blocks_.end() || block->used || next->used || next->starts_region) return;
    block->size += next->size;
    blocks_.erase(next);
  }

  static void release_region(const Block& region) {
    unpoison(region.address, region.size);
    release_pages(region.address, region.size);
  }

  Position add_region(int64_t needed) {
    // First, so that no failure loses the pages.
    blocks_.reserve(blocks_.size() + 1);
    // Regions double, so that they stay few. Pages cost nothing until they are touched.
    int64_t size = round_up(std::max(needed, reserved_), smallest_region);
    void* pages = allocate_pages(size);
    if (pages == nullptr) pages = allocate_pages(size = needed);
    if (pages == nullptr) fail(ErrorCode::out_of_memory, "out of memory: {} bytes were asked for", needed);
    poison(pages, size);
    reserved_ += size;
    return blocks_.insert(blocks_.end(), {static_cast<std::byte*>(pages), size, false, true});
  }

  std::mutex mutex_;
  std::vector<Block> blocks_;  ///< Region by region, in address order.
  int64_t reserved_ = 0;
};

}  // namespace

std::shared_ptr<detail::Allocator> make_arena() { return std::make_shared<Arena>(); }

}  // namespace kpconv::cpu
