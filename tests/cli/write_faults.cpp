// Preloaded into the program, this spoils the writing of an output after its first bytes. With
// WRITE_FAULT=full the disk is full; with a number, that signal arrives.

#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <string>

extern "C" ssize_t write(int descriptor, const void* bytes, size_t count) {
  static const auto real_write = reinterpret_cast<decltype(&write)>(dlsym(RTLD_NEXT, "write"));
  const char* const fault = std::getenv("WRITE_FAULT");
  std::error_code ignored;
  const auto file = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored);
  if (fault != nullptr && file.extension() == ".part" && lseek(descriptor, 0, SEEK_CUR) > 0) {
    if (std::string(fault) == "full") {
      errno = ENOSPC;
      return -1;
    }
    kill(getpid(), std::stoi(fault));
  }
  return real_write(descriptor, bytes, count);
}
