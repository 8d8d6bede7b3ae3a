#pragma once

#include <dlfcn.h>
#include <execinfo.h>

#include <algorithm>
#include <array>
#include <cstring>

/// Whether LASzip called this. It does not survive every failed allocation; see docs/limits.md.
inline bool in_laszip() {
  std::array<void*, 8> frames{};
  const int count = backtrace(frames.data(), frames.size());
  return std::any_of(frames.begin(), frames.begin() + count, [](void* frame) {
    Dl_info from;
    return dladdr(frame, &from) != 0 && std::strstr(from.dli_fname, "liblaszip") != nullptr;
  });
}
