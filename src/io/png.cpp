#include "io/png.hpp"

#include <memory>
#include <new>

#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#define STBI_WRITE_NO_STDIO
#include <stb_image_write.h>

namespace kpconv::io {

Bytes as_png(const Picture& picture) {
  int size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> png(
      stbi_write_png_to_mem(picture.rgb.data(), 0, picture.width, picture.height, 3, &size), std::free);
  if (!png) throw std::bad_alloc();
  const auto* const first = reinterpret_cast<const std::byte*>(png.get());
  return {first, first + size};
}

}  // namespace kpconv::io
