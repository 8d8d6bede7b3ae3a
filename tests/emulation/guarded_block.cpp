#include "emulation/guarded_block.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <new>

namespace kpconv::emulation {
namespace {

/// A multiple of any page size.
constexpr std::size_t zone = std::size_t{1} << 16;

std::size_t round_up(std::size_t bytes, std::size_t step) { return (bytes + step - 1) / step * step; }

constexpr std::size_t checked_before = 1024;

}  // namespace

GuardedBlock::GuardedBlock(std::size_t bytes)
    : room_(round_up(bytes + 16 + checked_before, zone)), bytes_(bytes) {
  void* const pages = mmap(nullptr, room_ + 2 * zone, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  pages_ = static_cast<unsigned char*>(pages);
  if (pages == MAP_FAILED || mprotect(pages_ + zone, room_, PROT_READ | PROT_WRITE) != 0)
    throw std::bad_alloc();
  std::fill(static_cast<unsigned char*>(data()) - checked_before, pages_ + zone + room_, 0xff);
}

GuardedBlock::~GuardedBlock() {
  if (pages_ == nullptr) return;
  unsigned char* const first = static_cast<unsigned char*>(data());
  const auto is_intact = [](unsigned char byte) { return byte == 0xff; };
  if (!std::all_of(first - checked_before, first, is_intact) ||
      !std::all_of(first + bytes_, pages_ + zone + room_, is_intact)) {
    std::fputs("a kernel wrote outside its array\n", stderr);
    std::abort();
  }
  munmap(pages_, room_ + 2 * zone);
}

void* GuardedBlock::data() const { return pages_ + zone + room_ - round_up(bytes_, 16); }

}  // namespace kpconv::emulation
