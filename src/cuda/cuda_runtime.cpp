#include "cuda/cuda_runtime.hpp"

#include <array>
#include <limits>
#include <mutex>

#include "core/fail.hpp"
#include "cuda/cuda_device.hpp"
#include "cuda/cuda_memory.hpp"
#include "cuda/cuda_staging.hpp"
#include "cuda/device_code.hpp"
#include "cuda/device_scope.hpp"
#include "cuda/status.hpp"
#include "gpu/sub_launches.hpp"

namespace kpconv::cuda {
namespace {

/// A grid's length and CUB's counts have 31 bits.
int checked_count(int64_t count) {
  if (count > std::numeric_limits<int>::max()) {
    fail(ErrorCode::unsupported, "{} items are too many for one CUDA launch; pass fewer points at a time",
         count);
  }
  return static_cast<int>(count);
}

/// A blocking stream, so that it waits for inputs that the caller computes on the default stream.
Owned<cudaStream_t, cudaStreamDestroy> make_stream(int device) {
  const DeviceScope scope(device);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamDefault), "make a stream");
  return {stream, {device}};
}

/// What the running code was compiled for, which counts and not the card's: a driver may have made it from
/// older PTX. Kernels load on first use, so this also tells whether this build has code for the GPU.
int running_architecture(int device) {
  const DeviceScope scope(device);
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel_address(gpu::Kernel::copy_rows)), "load its kernels");
  return attributes.ptxVersion;
}

/// A device has one `first_block`, so its contexts take turns. Devices that share a lock only lose time.
std::mutex& first_block_lock(int device) {
  static std::array<std::mutex, 16> locks;
  return locks[device % locks.size()];
}

/// It must be there before the runtime's memory, and outlast it.
struct Stream {
  Stream(int device, std::optional<void*> callers)
      : own_stream(callers ? nullptr : make_stream(device)),
        stream(static_cast<cudaStream_t>(callers.value_or(own_stream.get()))) {}

  Owned<cudaStream_t, cudaStreamDestroy> own_stream;
  cudaStream_t stream;
};

class CudaRuntime final : Stream, public gpu::Runtime {
 public:
  CudaRuntime(int device, const std::string& device_id, const ContextOptions& options)
      : Stream(device, options.cuda_stream),
        Runtime(open_memory(device, device_id, stream, options.cuda_allocator)),
        device_(device),
        typed_device_(device, stream, running_architecture(device)),
        staging_(device, stream) {}

  void override_operators(gpu::GpuBackend& backend, const ContextOptions& options) override {
    cuda::override_operators(backend, typed_device_, compiled_kernels(), options);
  }

  void write(const void* host, size_t bytes, void* buffer) override { staging_.write(host, bytes, buffer); }
  void read(const void* buffer, size_t bytes, void* host) override { staging_.read(buffer, bytes, host); }
  void synchronize() override { staging_.synchronize(); }

  void copy(const void* from, size_t bytes, void* to) override {
    const DeviceScope scope(device_);
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream), "copy on the GPU");
  }

  bool has_tensor_cores() override { return typed_device_.card.architecture >= 80; }

  void launch(gpu::Kernel kernel, gpu::LaunchConfig config, gpu::Arguments arguments) override {
    void* addresses[gpu::Arguments::capacity] = {};
    for (int i = 0; i < arguments.count(); ++i) addresses[i] = arguments.address(i);
    const DeviceScope scope(device_);
    const auto run = [&](dim3 grid) {
      check(cudaLaunchKernel(kernel_address(kernel), grid, dim3(config.threads), addresses,
                             config.scratch_bytes, stream),
            "launch", gpu::kernel_names[static_cast<size_t>(kernel)]);
    };
    const dim3 whole(checked_count(config.blocks));
    if (!typed_device_.has_watchdog) return run(whole);
    // An SM has 64 arithmetic lanes at the least.
    const gpu::SubLaunches parts(config, int64_t{64} * typed_device_.card.processors);
    if (parts.count() == 1) return run(whole);

    for (int64_t part = 0; part < parts.count(); ++part) {
      const std::lock_guard turn(first_block_lock(device_));
      const auto start = static_cast<unsigned>(parts.start(part));
      check(cudaMemcpyToSymbolAsync(first_block_symbol(), &start, sizeof(start), 0, cudaMemcpyHostToDevice,
                                    stream),
            "split a launch");
      run(dim3(1, parts.size(part)));
      // Sub-launches are long, so this costs little. It also keeps a driver from batching them into one.
      synchronize();
    }
  }

  void sort_pairs(Array<uint32_t>& keys, Array<int32_t>& values, int bits) override {
    const int count = checked_count(keys.size());
    auto other_keys = allocate<uint32_t>(count);
    auto other_values = allocate<int32_t>(count);
    SortBuffers<uint32_t> key_buffers{{keys.data(), other_keys.data()}};
    SortBuffers<int32_t> value_buffers{{values.data(), other_values.data()}};
    with_workspace("sort", [&](Workspace& workspace) {
      return cuda::sort_pairs(workspace, key_buffers, value_buffers, count, bits, stream);
    });
    if (key_buffers.side == 1) std::swap(keys, other_keys);
    if (value_buffers.side == 1) std::swap(values, other_values);
  }

  void exclusive_sum(Array<int32_t>& values) override {
    with_workspace("scan", [&](Workspace& workspace) {
      return cuda::exclusive_sum(workspace, values.data(), checked_count(values.size()), stream);
    });
  }

 private:
  template <class Algorithm>
  void with_workspace(std::string_view action, const Algorithm& algorithm) {
    const DeviceScope scope(device_);
    Workspace workspace;
    check(algorithm(workspace), action);
    // Never empty, because a null workspace would ask for the size again.
    auto memory = allocate<std::byte>(static_cast<int64_t>(workspace.bytes) + 1);
    workspace.data = memory.data();
    check(algorithm(workspace), action);
  }

  int device_;
  CudaDevice typed_device_;
  CudaStaging staging_;  ///< Its destructor waits for the stream, which completes the arrays that outlive it.
};

}  // namespace

std::unique_ptr<gpu::Runtime> open_runtime(int device, const std::string& device_id,
                                           const ContextOptions& options) {
  require(!options.cuda_stream || stream_belongs_to(static_cast<cudaStream_t>(*options.cuda_stream), device),
          "cuda_stream is not a stream of {}; name the device that it was made on, as \"cuda:N\"", device_id);
  return std::make_unique<CudaRuntime>(device, device_id, options);
}

}  // namespace kpconv::cuda
