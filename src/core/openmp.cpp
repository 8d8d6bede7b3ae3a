#include "core/openmp.hpp"

#include <atomic>
#include <exception>
#include <utility>

namespace kpconv {
namespace {

thread_local OpenMpParallel current = nullptr;

struct Region {
  int count;
  const std::function<void(int)>& work;
  std::atomic<int> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error;
};

/// Right for a team of any size, since a runtime may give fewer threads than it is asked for.
void join(void* data) noexcept {
  Region& region = *static_cast<Region*>(data);
  try {
    for (int index = region.next++; index < region.count; index = region.next++) region.work(index);
  } catch (...) {
    if (!region.failed.exchange(true)) region.error = std::current_exception();
  }
}

}  // namespace

OpenMpScope::OpenMpScope(OpenMpParallel parallel) : outer_(std::exchange(current, parallel)) {}

OpenMpScope::~OpenMpScope() { current = outer_; }

bool OpenMpScope::active() { return current != nullptr; }

void OpenMpScope::run(int threads, int count, const std::function<void(int)>& work) {
  // OpenMP would run a nested loop serially, which starves a batch of a few large clouds.
  const OpenMpScope nested(nullptr);
  Region region{.count = count, .work = work};
  nested.outer_(join, &region, static_cast<unsigned>(threads), 0);
  if (region.error) std::rethrow_exception(region.error);
}

}  // namespace kpconv
