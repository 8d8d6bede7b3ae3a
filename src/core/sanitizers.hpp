/// What the library tells the sanitizers. In any other build it is nothing.

#pragma once

#include <cstddef>

// GCC has a macro for each sanitizer, and Clang has a feature.
#ifdef __has_feature
#define KPCONV_HAS_FEATURE(name) __has_feature(name)
#else
#define KPCONV_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || KPCONV_HAS_FEATURE(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define KPCONV_ADDRESS_SANITIZER
#endif

namespace kpconv {

#if defined(__SANITIZE_THREAD__) || KPCONV_HAS_FEATURE(thread_sanitizer)
constexpr bool under_thread_sanitizer = true;
#else
constexpr bool under_thread_sanitizer = false;
#endif

/// AddressSanitizer reports any access to poisoned bytes. Our allocators poison what they have not handed
/// out.
#ifdef KPCONV_ADDRESS_SANITIZER
inline void poison(const void* address, std::size_t bytes) { ASAN_POISON_MEMORY_REGION(address, bytes); }
inline void unpoison(const void* address, std::size_t bytes) { ASAN_UNPOISON_MEMORY_REGION(address, bytes); }
#else
inline void poison(const void* /*address*/, std::size_t /*bytes*/) {}
inline void unpoison(const void* /*address*/, std::size_t /*bytes*/) {}
#endif

}  // namespace kpconv
