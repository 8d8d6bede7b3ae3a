#include "survey/preview/png.hpp"

#include <cstring>
#include <memory_resource>

namespace {

// stb would write through a null pointer when memory runs out. This memory throws, and is freed all at once.
thread_local std::pmr::memory_resource* stb_memory = nullptr;

void* moved_to_larger(const void* block, size_t old_size, size_t size) {
  void* const larger = stb_memory->allocate(size);
  return block == nullptr ? larger : std::memcpy(larger, block, old_size);
}

}  // namespace

#define STBIW_MALLOC(size) stb_memory->allocate(size)
#define STBIW_REALLOC_SIZED(block, old_size, size) moved_to_larger(block, old_size, size)
#define STBIW_FREE(block) static_cast<void>(block)
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#define STBI_WRITE_NO_STDIO
#include <stb_image_write.h>

namespace kpconv::io {

Bytes as_png(const Picture& picture) {
  std::pmr::monotonic_buffer_resource memory;
  stb_memory = &memory;
  int size = 0;
  const auto* const first = reinterpret_cast<const std::byte*>(
      stbi_write_png_to_mem(picture.rgb.data(), 0, picture.width, picture.height, 3, &size));
  return {first, first + size};
}

}  // namespace kpconv::io
