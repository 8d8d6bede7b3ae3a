#pragma once

#include <vector>

#include "cuda/device_scope.hpp"
#include "gpu/staging.hpp"

namespace kpconv::cuda {

/// Queued work may still use an upload's destination, above all a block fresh from the pool. So a large
/// upload crosses the bus on a stream of its own, into its chunk's mirror on the device, and the work stream
/// moves it from there when its turn comes.
class CudaStaging final : public gpu::Staging {
 public:
  /// `stream` must outlive this.
  CudaStaging(int device, cudaStream_t stream);
  ~CudaStaging() override;

 private:
  struct Chunk {
    Owned<void*, cudaFreeHost> pinned;
    Owned<void*, cudaFree> mirror;  ///< Made at the chunk's first large upload, if the device has room.
  };

  std::byte* pin_chunk() override;
  void send(const std::byte* chunk, Piece piece, void* buffer) override;
  void fetch(const void* buffer, Piece piece) override;
  void wait_for_queue() override;
  std::byte* mirror_of(const std::byte* chunk);

  int device_;
  cudaStream_t stream_;
  Owned<cudaStream_t, cudaStreamDestroy> copy_stream_;
  Owned<cudaEvent_t, cudaEventDestroy> arrived_;
  std::vector<Chunk> chunks_;
};

}  // namespace kpconv::cuda
