#include "opencl/opencl_staging.hpp"

namespace kpconv::opencl {
namespace {

/// Oclgrind clears a record for each byte of each buffer after every launch. But it takes an upload in
/// several pieces for partly uninitialised, so a small test's arrays must fit in one.
constexpr size_t checked_chunk_bytes = size_t{256} << 10;

}  // namespace

OpenclStaging::OpenclStaging(cl_context context, cl_device_id device, Queue& queue, bool under_checker)
    : Staging(under_checker ? checked_chunk_bytes : chunk_bytes),
      context_(context),
      queue_(queue),
      mapping_queue_(make_queue(context, device)) {}

// An error here has nobody left to hear it.
OpenclStaging::~OpenclStaging() {
  api().clFinish(queue_.get());
  for (const Chunk& chunk : chunks_) {
    api().clEnqueueUnmapMemObject(mapping_queue_.get(), chunk.buffer.get(), chunk.mapped, 0, nullptr,
                                  nullptr);
  }
  api().clFinish(mapping_queue_.get());
}

std::byte* OpenclStaging::pin_chunk() {
  cl_int status = CL_SUCCESS;
  Owned<cl_mem> buffer(api().clCreateBuffer(context_, CL_MEM_ALLOC_HOST_PTR, chunk_size(), nullptr, &status));
  if (!allocated(status)) return nullptr;
  void* mapped =
      api().clEnqueueMapBuffer(mapping_queue_.get(), buffer.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                               chunk_size(), 0, nullptr, nullptr, &status);
  if (status == CL_MAP_FAILURE || !allocated(status)) return nullptr;
  chunks_.push_back({std::move(buffer), mapped});
  return static_cast<std::byte*>(mapped);
}

void OpenclStaging::send(const std::byte* /*chunk*/, Piece piece, void* buffer) {
  queue_.submit("copy to the device", {}, [&](cl_command_queue queue) {
    return api().clEnqueueWriteBuffer(queue, as_buffer(buffer), CL_FALSE, piece.offset, piece.bytes,
                                      piece.pinned, 0, nullptr, nullptr);
  });
}

void OpenclStaging::fetch(const void* buffer, Piece piece) {
  queue_.submit("copy from the device", {}, [&](cl_command_queue queue) {
    cl_event fetched = nullptr;
    const cl_int status = api().clEnqueueReadBuffer(queue, as_buffer(buffer), CL_FALSE, piece.offset,
                                                    piece.bytes, piece.pinned, 0, nullptr, &fetched);
    fetched_.reset(fetched);
    return status;
  });
}

void OpenclStaging::wait_for_queue() {
  const Owned<cl_event> fetched = std::move(fetched_);
  check(api().clFinish(queue_.get()), "finish its work");
  // A queue also finishes when a reset has dropped its commands. Only a command's event tells.
  cl_event event = fetched.get();
  if (event != nullptr) check(api().clWaitForEvents(1, &event), "copy from the device");
}

}  // namespace kpconv::opencl
