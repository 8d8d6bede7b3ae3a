#pragma once

#include <vector>

#include "gpu/staging.hpp"
#include "opencl/queue.hpp"

namespace kpconv::opencl {

/// OpenCL has no call that pins memory. Drivers do pin a buffer that is allocated on the host, so each chunk
/// is such a buffer, mapped for its whole life.
class OpenclStaging final : public gpu::Staging {
 public:
  /// `queue` must outlive this.
  OpenclStaging(cl_context context, cl_device_id device, Queue& queue, bool under_checker);
  ~OpenclStaging() override;

 private:
  struct Chunk {
    Owned<cl_mem> buffer;
    void* mapped;
  };

  std::byte* pin_chunk() override;
  void send(const std::byte* chunk, Piece piece, void* buffer) override;
  void fetch(const void* buffer, Piece piece) override;
  void wait_for_queue() override;

  cl_context context_;
  Queue& queue_;
  Owned<cl_command_queue> mapping_queue_;  ///< Mapping blocks, and must not wait behind kernels.
  std::vector<Chunk> chunks_;
  Owned<cl_event> fetched_;
};

}  // namespace kpconv::opencl
