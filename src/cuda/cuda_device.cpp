#include "cuda/cuda_device.hpp"

#include "core/system.hpp"

namespace kpconv::cuda {
namespace {

/// A kernel must ask for more than this.
constexpr int usual_shared_bytes = 48 << 10;

/// A launch as a graph's node. It points into the launch.
class Node {
 public:
  explicit Node(const Launch& launch) : argument_(const_cast<std::byte*>(launch.params)) {
    params.func = const_cast<void*>(launch.kernel);
    params.gridDim = dim3(launch.blocks);
    params.blockDim = dim3(launch.threads);
    params.sharedMemBytes = launch.shared_bytes;
    params.kernelParams = &argument_;
  }
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  cudaKernelNodeParams params{};

 private:
  void* argument_;
};

class CudaGraph final : public LaunchGraph {
 public:
  CudaGraph(int device, cudaStream_t stream, std::span<const Launch> launches)
      : device_(device), stream_(stream) {
    constexpr const char* action = "make a graph";
    const DeviceScope scope(device);
    cudaGraph_t graph = nullptr;
    check(cudaGraphCreate(&graph, 0), action);
    graph_ = {graph, {device}};
    for (const Launch& launch : launches) {
      cudaGraphNode_t before = last_;
      const Node node(launch);
      check(cudaGraphAddKernelNode(&last_, graph, before == nullptr ? nullptr : &before,
                                   before == nullptr ? 0 : 1, &node.params),
            "make a graph of", launch.name);
      if (first_ == nullptr) first_ = last_;
    }
    cudaGraphExec_t executable = nullptr;
    check(cudaGraphInstantiateWithFlags(&executable, graph, 0), action);
    executable_ = {executable, {device}};
  }

  ~CudaGraph() override {
    if (!since_made_.forked()) return;
    std::ignore = executable_.release();
    std::ignore = graph_.release();
  }

  // Launches that are already queued keep the parameters that they had.
  void run(const Launch& first, const Launch& last) override {
    constexpr const char* action = "launch a graph";
    const DeviceScope scope(device_);
    const Node first_node(first);
    const Node last_node(last);
    check(cudaGraphExecKernelNodeSetParams(executable_.get(), first_, &first_node.params), action);
    check(cudaGraphExecKernelNodeSetParams(executable_.get(), last_, &last_node.params), action);
    check(cudaGraphLaunch(executable_.get(), stream_), action);
  }

 private:
  int device_;
  cudaStream_t stream_;
  ForkWatch since_made_;
  Owned<cudaGraph_t, cudaGraphDestroy> graph_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
  cudaGraphNode_t first_ = nullptr;
  cudaGraphNode_t last_ = nullptr;
};

}  // namespace

CudaDevice::CudaDevice(int device, cudaStream_t stream, int architecture) : device_(device), stream_(stream) {
  const int own = 10 * device_attribute(device, cudaDevAttrComputeCapabilityMajor) +
                  device_attribute(device, cudaDevAttrComputeCapabilityMinor);
  card = {.architecture = architecture < 80 ? architecture : own,
          .processors = device_attribute(device, cudaDevAttrMultiProcessorCount),
          .max_shared_bytes = device_attribute(device, cudaDevAttrMaxSharedMemoryPerBlockOptin)};
  has_watchdog = device_attribute(device, cudaDevAttrKernelExecTimeout) != 0;
}

// Always the card's limit, since all contexts share the setting.
void CudaDevice::allow_shared_memory(const Launch& launch) {
  if (launch.shared_bytes <= usual_shared_bytes || large_kernels_.contains(launch.kernel)) return;
  check(
      cudaFuncSetAttribute(launch.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, card.max_shared_bytes),
      "give shared memory to", launch.name);
  large_kernels_.insert(launch.kernel);
}

void CudaDevice::push(const Launch& launch) {
  const DeviceScope scope(device_);
  allow_shared_memory(launch);
  void* argument = const_cast<std::byte*>(launch.params);
  check(cudaLaunchKernel(launch.kernel, dim3(launch.blocks), dim3(launch.threads), &argument,
                         launch.shared_bytes, stream_),
        "launch", launch.name);
}

std::unique_ptr<LaunchGraph> CudaDevice::make_graph(std::span<const Launch> launches) {
  return std::make_unique<CudaGraph>(device_, stream_, launches);
}

bool CudaDevice::capturing() {
  const DeviceScope scope(device_);
  return is_capturing(stream_);
}

// With unified addressing, which every 64-bit Linux has, a kernel takes the host's pointer.
unsigned long long* CudaDevice::host_word() {
  if (!host_word_) {
    const DeviceScope scope(device_);
    void* word = nullptr;
    check(cudaHostAlloc(&word, sizeof(unsigned long long), cudaHostAllocMapped),
          "allocate page-locked memory");
    host_word_ = {word, {device_}};
    *static_cast<unsigned long long*>(word) = 0;
  }
  return static_cast<unsigned long long*>(host_word_.get());
}

}  // namespace kpconv::cuda
