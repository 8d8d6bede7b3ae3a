#include <kpconv/array.hpp>

#include <new>

#include "core/fail.hpp"

namespace kpconv::detail {
namespace {

class HeapAllocator final : public Allocator {
 public:
  void* allocate(std::size_t bytes) override {
    void* block = operator new(bytes, cache_line, std::nothrow);
    if (block == nullptr) fail(ErrorCode::out_of_memory, "out of memory: {} bytes were asked for", bytes);
    return block;
  }
  void release(void* block) noexcept override { operator delete(block, cache_line); }
  Memory memory() const noexcept override { return Memory::host; }

 private:
  static constexpr std::align_val_t cache_line{64};
};

}  // namespace

void* allocate_matrix(Allocator& allocator, std::int64_t rows, std::int64_t cols, std::size_t element_size) {
  require(rows >= 0 && cols >= 0, "an array cannot have the shape [{}, {}]", rows, cols);
  if (rows == 0 || cols == 0) return nullptr;
  constexpr std::int64_t most_bytes = std::int64_t{1} << 46;
  if (cols > most_bytes / static_cast<std::int64_t>(element_size) / rows) {
    fail(ErrorCode::out_of_memory, "an array of shape [{}, {}] is too large for any memory", rows, cols);
  }
  return allocator.allocate(rows * cols * element_size);
}

const std::shared_ptr<Allocator>& heap_allocator() {
  static const std::shared_ptr<Allocator> allocator = std::make_shared<HeapAllocator>();
  return allocator;
}

}  // namespace kpconv::detail
