#include "endurance/heap.hpp"

#include <malloc.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>

#include "endurance/in_laszip.hpp"

namespace {

std::atomic<int64_t> live_bytes{0};
std::atomic<int64_t> live_blocks{0};

std::atomic<size_t> smallest_counted{SIZE_MAX};
std::atomic<int64_t> count{0};
std::atomic<int64_t> first_failure{0};
std::atomic<int64_t> last_failure{0};
thread_local bool exempt = false;

void* take(size_t bytes) {
  if (bytes >= smallest_counted && !exempt) {
    if (const int64_t number = ++count; number >= first_failure && number <= last_failure && !in_laszip()) {
      errno = ENOMEM;
      return nullptr;
    }
  }
  void* const block = std::malloc(bytes + 1);
  live_bytes += static_cast<int64_t>(malloc_usable_size(block));
  live_blocks += block != nullptr ? 1 : 0;
  return block;
}

void give_back(void* block) {
  live_bytes -= static_cast<int64_t>(malloc_usable_size(block));
  live_blocks -= block != nullptr ? 1 : 0;
  std::free(block);
}

}  // namespace

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return take(bytes); }
void* operator new(size_t bytes) {
  void* const block = take(bytes);
  return block != nullptr ? block : throw std::bad_alloc();
}
void operator delete(void* block) noexcept { give_back(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { give_back(block); }

namespace kpconv::test {

int64_t bytes_in_use() { return live_bytes; }
int64_t blocks_in_use() { return live_blocks; }

Shortage::Shortage(size_t smallest, int64_t first, int64_t last) {
  count = 0;
  first_failure = first;
  last_failure = last;
  smallest_counted = smallest;
}

Shortage::~Shortage() { smallest_counted = SIZE_MAX; }
int64_t Shortage::counted() { return count; }

Exemption::Exemption() { exempt = true; }
Exemption::~Exemption() { exempt = false; }

}  // namespace kpconv::test
