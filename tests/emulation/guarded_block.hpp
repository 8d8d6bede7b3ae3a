#pragma once

#include <cstddef>
#include <utility>

namespace kpconv::emulation {

/// Memory that holds NaNs at first, between two guard zones. A read or write past its last 16 bytes faults at
/// once. Any other stray write in the zones ends the program when the block does.
class GuardedBlock {
 public:
  explicit GuardedBlock(std::size_t bytes);
  GuardedBlock(GuardedBlock&& other) noexcept
      : pages_(std::exchange(other.pages_, nullptr)), room_(other.room_), bytes_(other.bytes_) {}
  ~GuardedBlock();

  void* data() const;

 private:
  unsigned char* pages_;
  std::size_t room_;
  std::size_t bytes_;
};

}  // namespace kpconv::emulation
