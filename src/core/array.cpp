#include <kpconv/array.hpp>

#include <new>

#include "core/fail.hpp"
#include "core/sanitizers.hpp"
#include "core/system.hpp"

namespace kpconv::detail {
namespace {

/// Aligns by hand, with the distance to the block's start in the byte before. glibc's aligned allocation
/// cannot reuse a freed block of the same size, so its heap would grow with every batch of a large file.
class HeapAllocator final : public Allocator {
 public:
  void* allocate(std::size_t bytes) override {
    auto* const block = static_cast<unsigned char*>(operator new(bytes + cache_line, std::nothrow));
    if (block == nullptr) fail(ErrorCode::out_of_memory, "out of memory: {} bytes were asked for", bytes);
    if (bytes >= 2 * large_page) prefer_large_pages(block, bytes);
    const std::size_t distance = cache_line - reinterpret_cast<std::uintptr_t>(block) % cache_line;
    block[distance - 1] = static_cast<unsigned char>(distance);
    poison(block, distance);
    poison(block + distance + bytes, cache_line - distance);
    return block + distance;
  }
  void release(void* address) noexcept override {
    auto* const aligned = static_cast<unsigned char*>(address);
    unpoison(aligned - 1, 1);
    operator delete(aligned - aligned[-1]);
  }
  Memory memory() const noexcept override { return Memory::host; }

 private:
  static constexpr std::size_t cache_line = 64;
  static constexpr std::size_t large_page = 2 << 20;
};

}  // namespace

void* allocate_matrix(Allocator& allocator, std::int64_t rows, std::int64_t cols, std::size_t element_size) {
  require(rows >= 0 && cols >= 0, "an array cannot have the shape [{}, {}]", rows, cols);
  if (rows == 0 || cols == 0) return nullptr;
  constexpr std::int64_t max_bytes = std::int64_t{1} << 46;
  if (cols > max_bytes / static_cast<std::int64_t>(element_size) / rows) {
    fail(ErrorCode::out_of_memory, "an array of shape [{}, {}] is too large for any memory", rows, cols);
  }
  return allocator.allocate(rows * cols * element_size);
}

const std::shared_ptr<Allocator>& heap_allocator() {
  static const std::shared_ptr<Allocator> allocator = std::make_shared<HeapAllocator>();
  return allocator;
}

}  // namespace kpconv::detail
