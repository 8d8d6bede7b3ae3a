// Preloaded into the program, this makes one of its steps go wrong. FAULT_AT counts the steps from 1, and
// FAULT says which they are and what happens:
//
//   kill    calls that change a file or a folder; the process dies just before that one
//   full    those of them that need room; that one and all later ones find the disk full
//   malloc  allocations, on any thread; that one fails
//
// When `main` returns, the number of steps is written to standard error.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#define REAL(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

#include "in_laszip.hpp"

namespace {

using Main = int (*)(int, char**, char**);

Main real_main = nullptr;
std::string_view fault;
long fault_at = 0;
std::atomic<long> steps{0};

void change() {
  if (fault == "kill" && ++steps == fault_at) kill(getpid(), SIGKILL);
}

bool has_room() {
  change();
  if (fault != "full" || ++steps < fault_at || fault_at == 0) return true;
  errno = ENOSPC;
  return false;
}

bool has_memory() {
  if (fault != "malloc" || ++steps != fault_at || in_laszip()) return true;
  errno = ENOMEM;
  return false;
}

/// Nothing can be done about a failure before `main`, so faults begin there.
int main_with_faults(int argc, char** argv, char** environment) {
  fault_at = std::strtol(std::getenv("FAULT_AT"), nullptr, 10);
  fault = std::getenv("FAULT");
  const int status = real_main(argc, argv, environment);
  std::fprintf(stderr, "\n%ld steps\n", steps.exchange(fault_at));
  return status;
}

}  // namespace

extern "C" {

int __libc_start_main(Main main, int argc, char** argv, void* init, void* fini, void* loader_fini,
                      void* stack) {
  real_main = main;
  return REAL(__libc_start_main)(main_with_faults, argc, argv, init, fini, loader_fini, stack);
}

int open(const char* path, int flags, ...) {
  if ((flags & O_CREAT) == 0) return REAL(open)(path, flags);
  std::va_list rest;
  va_start(rest, flags);
  const auto mode = va_arg(rest, mode_t);
  va_end(rest);
  return has_room() ? REAL(open)(path, flags, mode) : -1;
}

ssize_t write(int descriptor, const void* bytes, size_t count) {
  return descriptor <= STDERR_FILENO || has_room() ? REAL(write)(descriptor, bytes, count) : -1;
}

int mkdir(const char* path, mode_t mode) noexcept {
  return access(path, F_OK) == 0 || has_room() ? REAL(mkdir)(path, mode) : -1;
}
int fsync(int descriptor) { return has_room() ? REAL(fsync)(descriptor) : -1; }
int rename(const char* from, const char* to) noexcept { return has_room() ? REAL(rename)(from, to) : -1; }

int unlink(const char* path) noexcept {
  change();
  return REAL(unlink)(path);
}

int remove(const char* path) noexcept {
  change();
  return REAL(remove)(path);
}

// Looking a symbol up may allocate, so these go by glibc's other names.
void* __libc_malloc(size_t bytes);
void* __libc_calloc(size_t count, size_t bytes);
void* __libc_realloc(void* block, size_t bytes);

void* malloc(size_t bytes) noexcept { return has_memory() ? __libc_malloc(bytes) : nullptr; }
void* calloc(size_t count, size_t bytes) noexcept {
  return has_memory() ? __libc_calloc(count, bytes) : nullptr;
}
void* realloc(void* block, size_t bytes) noexcept {
  return has_memory() ? __libc_realloc(block, bytes) : nullptr;
}
}
