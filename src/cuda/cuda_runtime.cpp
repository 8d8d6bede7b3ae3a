#include "cuda/cuda_runtime.hpp"

#include <limits>

#include "core/fail.hpp"
#include "cuda/device_code.hpp"
#include "cuda/device_scope.hpp"
#include "cuda/status.hpp"

namespace kpconv::cuda {
namespace {

/// For destructors, which cannot report that the device is lost or the driver has shut down.
template <class Action>
void clean_up_on(int device, const Action& action) noexcept {
  try {
    const DeviceScope scope(device);
    check(action(), "clean up");
  } catch (const std::exception&) {
    return;
  }
}

/// A grid's length and CUB's counts have 31 bits.
int checked_count(int64_t count) {
  if (count > std::numeric_limits<int>::max()) {
    fail(ErrorCode::unsupported, "{} items are too many for one CUDA launch; pass fewer points at a time",
         count);
  }
  return static_cast<int>(count);
}

class DevicePool final : public gpu::MemoryPool {
 public:
  DevicePool(int device, const std::string& device_id)
      : MemoryPool(device_id, std::numeric_limits<size_t>::max()), device_(device) {}

 private:
  void* allocate_block(size_t bytes) override {
    const DeviceScope scope(device_);
    void* block = nullptr;
    const cudaError_t status = cudaMalloc(&block, bytes);
    if (status == cudaErrorMemoryAllocation) {
      take_error(status);
      return nullptr;
    }
    check(status, "allocate memory");
    return block;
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
        owns_stream_(!callers_stream),
        stream_(static_cast<cudaStream_t>(callers_stream.value_or(nullptr))) {
    const DeviceScope scope(device_);
    // Kernels load on first use. Loading one now tells whether this build has code for the GPU.
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernel_address(gpu::Kernel::copy_rows)), "load its kernels");
    if (owns_stream_) {
      // A blocking stream, so that it waits for inputs that the caller computes on the default stream.
      check(cudaStreamCreateWithFlags(&stream_, cudaStreamDefault), "make a stream");
    } else {
      require(stream_belongs_to(stream_, device_),
              "cuda_stream is not a stream of {}; name the device that it was made on, as \"cuda:N\"",
              device_id);
    }
  }

  ~CudaRuntime() override {
    clean_up_on(device_, [&] { return cudaStreamSynchronize(stream_); });
    if (owns_stream_) clean_up_on(device_, [&] { return cudaStreamDestroy(stream_); });
  }

  // A copy from pinned memory has not read it yet when the call returns, hence the wait.
  void write(const void* host, size_t bytes, void* buffer) override {
    transfer(host, bytes, buffer, cudaMemcpyHostToDevice, "copy to the GPU");
    synchronize();
  }

  void read(const void* buffer, size_t bytes, void* host) override {
    transfer(buffer, bytes, host, cudaMemcpyDeviceToHost, "copy from the GPU");
    synchronize();
  }

  void copy(const void* from, size_t bytes, void* to) override {
    transfer(from, bytes, to, cudaMemcpyDeviceToDevice, "copy on the GPU");
  }

  void synchronize() override {
    const DeviceScope scope(device_);
    check(cudaStreamSynchronize(stream_), "finish its work");
  }

  void launch(gpu::Kernel kernel, gpu::Groups groups, gpu::Arguments arguments) override {
    void* addresses[gpu::Arguments::capacity] = {};
    for (int i = 0; i < arguments.count(); ++i) addresses[i] = arguments.address(i);
    const DeviceScope scope(device_);
    check(cudaLaunchKernel(kernel_address(kernel), dim3(checked_count(groups.count)), dim3(groups.threads),
                           addresses, groups.scratch_bytes, stream_),
          "launch", gpu::kernel_names[static_cast<size_t>(kernel)]);
  }

  void sort_pairs(Array<uint32_t>& keys, Array<int32_t>& values, int bits) override {
    const int count = checked_count(keys.size());
    Array<uint32_t> other_keys(pool(), count, 1);
    Array<int32_t> other_values(pool(), count, 1);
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
  void transfer(const void* from, size_t bytes, void* to, cudaMemcpyKind kind, std::string_view action) {
    const DeviceScope scope(device_);
    check(cudaMemcpyAsync(to, from, bytes, kind, stream_), action);
  }

  template <class Algorithm>
  void with_workspace(std::string_view action, const Algorithm& algorithm) {
    const DeviceScope scope(device_);
    Workspace workspace;
    check(algorithm(workspace), action);
    // Never empty, because a null workspace would ask for the size again.
    Array<std::byte> memory(pool(), static_cast<int64_t>(workspace.bytes) + 1, 1);
    workspace.data = memory.data();
    check(algorithm(workspace), action);
  }

  int device_;
  bool owns_stream_;
  cudaStream_t stream_;
};

}  // namespace

std::unique_ptr<gpu::Runtime> open_runtime(int device, const std::string& device_id,
                                           std::optional<void*> callers_stream) {
  return std::make_unique<CudaRuntime>(device, device_id, callers_stream);
}

}  // namespace kpconv::cuda
