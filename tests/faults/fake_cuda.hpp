#pragma once

/// A stand-in for CUDA's runtime and driver, for one thread. Copies are real, and kernels are recorded or
/// emulated. A stream puts its work off until something waits for it, which shows up any order that was not
/// asked for.

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace kpconv::test {

struct FakeCuda {
  int driver_version = CUDART_VERSION;
  int devices = 2;
  int architecture = 120;
  bool has_watchdog = false;
  bool has_pools = true;
  /// Also makes the code that of an architecture with typed kernels.
  bool runs_kernels = false;
  /// While it is there, every stream is being captured into it.
  std::optional<std::vector<std::function<void()>>> captured;
  size_t device_bytes_left = SIZE_MAX;
  size_t pinned_bytes_left = SIZE_MAX;
  /// The opposite order: non-blocking streams run their work at once, ahead of the others.
  bool copies_run_first = false;
  /// Calls that fail, by name. "*" is every call that needs a working device.
  std::map<std::string, cudaError_t> faults;

  /// The first block and the number of blocks of each kernel that has run.
  std::vector<std::pair<int64_t, int64_t>> kernels;
  size_t bytes_uploaded = 0;
  int allocations = 0;  ///< With those from a pool.
  int waits = 0;
  int launches = 0;  ///< With those in graphs.
  int graph_launches = 0;
  int pools_made = 0;
  /// Blocks, pools, graphs, streams and events.
  int live_objects = 0;
  /// -1 until the thread has a context.
  int current_device = -1;
  /// Calls that break CUDA's rules, or would have made it wait or open a device unasked.
  std::vector<std::string> misuses;
};

FakeCuda& fake_cuda();

/// What runs a kernel with a copy of these arguments.
std::function<void()> bind_kernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                  size_t shared_bytes);
cudaError_t enqueue_kernel(cudaStream_t stream, const std::function<void()>& kernel);

/// A fixture that checks at the end that nothing was misused or leaked.
struct WithFakeCuda {
  ~WithFakeCuda();
  FakeCuda& cuda = fake_cuda();
};

}  // namespace kpconv::test
