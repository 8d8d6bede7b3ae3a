#pragma once

#include <set>

#include "cuda/device_scope.hpp"
#include "cuda/operators/device.hpp"

namespace kpconv::cuda {

/// Launches CUDA's own kernels, alone or as a graph.
class CudaDevice final : public Device {
 public:
  /// `architecture` is what the running code was compiled for. `stream` must outlive this.
  CudaDevice(int device, cudaStream_t stream, int architecture);

  void push(const Launch& launch) override;
  std::unique_ptr<LaunchGraph> make_graph(std::span<const Launch> launches) override;
  bool capturing() override;
  unsigned long long* host_word() override;

 private:
  void allow_shared_memory(const Launch& launch);

  int device_;
  cudaStream_t stream_;
  std::set<const void*> large_kernels_;
  Owned<void*, cudaFreeHost> host_word_;
};

}  // namespace kpconv::cuda
