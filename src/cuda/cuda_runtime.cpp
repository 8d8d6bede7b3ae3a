#include "cuda/cuda_runtime.hpp"

#include <array>
#include <limits>
#include <mutex>

#include "core/fail.hpp"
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

/// The device's arithmetic lanes, at the least, if a watchdog limits its kernels' time.
std::optional<int64_t> watched_lanes(int device) {
  int watched = 0;
  int processors = 0;
  check(cudaDeviceGetAttribute(&watched, cudaDevAttrKernelExecTimeout, device), "describe the GPU");
  check(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device), "describe the GPU");
  return watched != 0 ? std::optional(int64_t{64} * processors) : std::nullopt;
}

/// A device has one `first_block`, so its contexts take turns. Devices that share a lock only lose time.
std::mutex& first_block_lock(int device) {
  static std::array<std::mutex, 16> locks;
  return locks[device % locks.size()];
}

class DevicePool final : public gpu::MemoryPool {
 public:
  DevicePool(int device, const std::string& device_id)
      : MemoryPool(device_id, std::numeric_limits<size_t>::max()), device_(device) {}

 private:
  void* allocate_block(size_t bytes) override {
    const DeviceScope scope(device_);
    void* block = nullptr;
    return allocated(cudaMalloc(&block, bytes)) ? block : nullptr;
  }

  void free_block(void* block) noexcept override {
    // Queued work may still use the block, and cudaFree does not promise to wait for it.
    clean_up_on(device_, cudaDeviceSynchronize);
    clean_up_on(device_, [&] { return cudaFree(block); });
  }

  int device_;
};

class CudaRuntime final : public gpu::Runtime {
 public:
  CudaRuntime(int device, const std::string& device_id, std::optional<void*> callers_stream)
      : Runtime(std::make_shared<DevicePool>(device, device_id)),
        device_(device),
        watched_lanes_(watched_lanes(device)),
        own_stream_(callers_stream ? nullptr : make_stream(device)),
        stream_(static_cast<cudaStream_t>(callers_stream.value_or(own_stream_.get()))),
        staging_(device, stream_) {
    const DeviceScope scope(device_);
    // Kernels load on first use. Loading one now tells whether this build has code for the GPU.
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernel_address(gpu::Kernel::copy_rows)), "load its kernels");
  }

  void write(const void* host, size_t bytes, void* buffer) override { staging_.write(host, bytes, buffer); }
  void read(const void* buffer, size_t bytes, void* host) override { staging_.read(buffer, bytes, host); }
  void synchronize() override { staging_.synchronize(); }

  void copy(const void* from, size_t bytes, void* to) override {
    const DeviceScope scope(device_);
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream_), "copy on the GPU");
  }

  // What counts is the architecture that the running code was compiled for, not the card's: a driver may have
  // made it from older PTX.
  bool has_tensor_cores() override {
    const DeviceScope scope(device_);
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernel_address(gpu::Kernel::pack_fragments)),
          "load its kernels");
    return attributes.ptxVersion >= 80;
  }

  void launch(gpu::Kernel kernel, gpu::LaunchConfig config, gpu::Arguments arguments) override {
    void* addresses[gpu::Arguments::capacity] = {};
    for (int i = 0; i < arguments.count(); ++i) addresses[i] = arguments.address(i);
    const DeviceScope scope(device_);
    const auto run = [&](dim3 grid) {
      check(cudaLaunchKernel(kernel_address(kernel), grid, dim3(config.threads), addresses,
                             config.scratch_bytes, stream_),
            "launch", gpu::kernel_names[static_cast<size_t>(kernel)]);
    };
    const dim3 whole(checked_count(config.blocks));
    if (!watched_lanes_) return run(whole);
    const gpu::SubLaunches parts(config, *watched_lanes_);
    if (parts.count() == 1) return run(whole);

    for (int64_t part = 0; part < parts.count(); ++part) {
      const std::lock_guard turn(first_block_lock(device_));
      const auto start = static_cast<unsigned>(parts.start(part));
      check(cudaMemcpyToSymbolAsync(first_block_symbol(), &start, sizeof(start), 0, cudaMemcpyHostToDevice,
                                    stream_),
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
      return cuda::sort_pairs(workspace, key_buffers, value_buffers, count, bits, stream_);
    });
    if (key_buffers.side == 1) std::swap(keys, other_keys);
    if (value_buffers.side == 1) std::swap(values, other_values);
  }

  void exclusive_sum(Array<int32_t>& values) override {
    with_workspace("scan", [&](Workspace& workspace) {
      return cuda::exclusive_sum(workspace, values.data(), checked_count(values.size()), stream_);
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
  std::optional<int64_t> watched_lanes_;
  Owned<cudaStream_t, cudaStreamDestroy> own_stream_;
  cudaStream_t stream_;
  CudaStaging staging_;  ///< Its destructor waits for the stream, which completes the arrays that outlive it.
};

}  // namespace

std::unique_ptr<gpu::Runtime> open_runtime(int device, const std::string& device_id,
                                           std::optional<void*> callers_stream) {
  require(!callers_stream || stream_belongs_to(static_cast<cudaStream_t>(*callers_stream), device),
          "cuda_stream is not a stream of {}; name the device that it was made on, as \"cuda:N\"", device_id);
  return std::make_unique<CudaRuntime>(device, device_id, callers_stream);
}

}  // namespace kpconv::cuda
