#pragma once

#include <string_view>

#include "gpu/memory_pool.hpp"
#include "opencl/api.hpp"

namespace kpconv::opencl {

inline Owned<cl_command_queue> make_queue(cl_context context, cl_device_id device) {
  cl_int status = CL_SUCCESS;
  Owned<cl_command_queue> queue(api().clCreateCommandQueue(context, device, 0, &status));
  check(status, "make a queue");
  return queue;
}

/// The queue that does all the work on a pool's buffers.
class Queue {
 public:
  Queue(cl_context context, cl_device_id device, gpu::MemoryPool& pool)
      : handle_(make_queue(context, device)), pool_(pool) {}

  cl_command_queue get() const { return handle_.get(); }

  /// Queues a command with `enqueue`, and starts it. `action` and `kernel` are as for `check`.
  template <class Enqueue>
  void submit(std::string_view action, std::string_view kernel, const Enqueue& enqueue) {
    cl_int status = enqueue(get());
    // Some drivers find a buffer's memory only at its first use, when idle buffers may be in the way.
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE) {
      check(api().clFinish(get()), "finish its work");
      pool_.trim();
      status = enqueue(get());
    }
    check(status, action, kernel);
    // Else a driver may hold commands back until the host waits, and then run them as one long batch.
    check(api().clFlush(get()), action, kernel);
  }

 private:
  Owned<cl_command_queue> handle_;
  gpu::MemoryPool& pool_;
};

}  // namespace kpconv::opencl
