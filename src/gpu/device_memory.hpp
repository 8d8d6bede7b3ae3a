#pragma once

#include <string_view>

#include <kpconv/array.hpp>

namespace kpconv::gpu {

/// A runtime's memory. One stream does all the work on it, so a released block can be used again at once.
class DeviceMemory : public detail::Allocator {
 public:
  Memory memory() const noexcept final { return Memory::device; }

  /// The runtime and its stream end. Arrays may live on.
  virtual void close() noexcept = 0;

  /// The most that was ever in use at once.
  virtual size_t peak_bytes() = 0;
};

[[noreturn]] void refuse_allocation(std::string_view device_id, size_t used_bytes, size_t bytes);

}  // namespace kpconv::gpu
