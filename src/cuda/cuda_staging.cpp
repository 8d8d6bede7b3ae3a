#include "cuda/cuda_staging.hpp"

#include <algorithm>

namespace kpconv::cuda {
namespace {

/// Less than this crosses the bus in the time that a second copy and an event would cost.
constexpr size_t min_overlapped_bytes = size_t{128} << 10;

/// Mirrors lie outside the pool, and a small card cannot spare many.
constexpr int max_mirrors = 8;

}  // namespace

CudaStaging::CudaStaging(int device, cudaStream_t stream) : device_(device), stream_(stream) {
  const DeviceScope scope(device_);
  cudaStream_t copy_stream = nullptr;
  check(cudaStreamCreateWithFlags(&copy_stream, cudaStreamNonBlocking), "make a stream");
  copy_stream_ = {copy_stream, {device_}};
  cudaEvent_t arrived = nullptr;
  check(cudaEventCreateWithFlags(&arrived, cudaEventDisableTiming), "make an event");
  arrived_ = {arrived, {device_}};
}

CudaStaging::~CudaStaging() {
  clean_up_on(device_, [&] { return cudaStreamSynchronize(copy_stream_.get()); });
  clean_up_on(device_, [&] { return cudaStreamSynchronize(stream_); });
}

std::byte* CudaStaging::pin_chunk() {
  const DeviceScope scope(device_);
  void* pinned = nullptr;
  if (!allocated(cudaHostAlloc(&pinned, chunk_bytes, cudaHostAllocDefault))) return nullptr;
  chunks_.push_back({.pinned = {pinned, {device_}}});
  return static_cast<std::byte*>(pinned);
}

// Not from the pool, whose blocks are free only in the work stream's order.
std::byte* CudaStaging::mirror_of(const std::byte* chunk) {
  const auto found = std::ranges::find(chunks_, chunk, [](const Chunk& each) { return each.pinned.get(); });
  if (found - chunks_.begin() >= max_mirrors) return nullptr;
  auto& mirror = found->mirror;
  void* block = nullptr;
  if (!mirror && allocated(cudaMalloc(&block, chunk_bytes))) mirror = {block, {device_}};
  return static_cast<std::byte*>(mirror.get());
}

void CudaStaging::send(const std::byte* chunk, Piece piece, void* buffer) {
  constexpr const char* action = "copy to the GPU";
  const DeviceScope scope(device_);
  std::byte* to = static_cast<std::byte*>(buffer) + piece.offset;
  std::byte* mirror = piece.bytes < min_overlapped_bytes ? nullptr : mirror_of(chunk);
  if (mirror == nullptr) {
    return check(cudaMemcpyAsync(to, piece.pinned, piece.bytes, cudaMemcpyHostToDevice, stream_), action);
  }
  std::byte* landing = mirror + (piece.pinned - chunk);
  check(cudaMemcpyAsync(landing, piece.pinned, piece.bytes, cudaMemcpyHostToDevice, copy_stream_.get()),
        action);
  // A wait is for the record before it, so one event serves every piece.
  check(cudaEventRecord(arrived_.get(), copy_stream_.get()), action);
  check(cudaStreamWaitEvent(stream_, arrived_.get(), 0), action);
  check(cudaMemcpyAsync(to, landing, piece.bytes, cudaMemcpyDeviceToDevice, stream_), action);
}

void CudaStaging::fetch(const void* buffer, Piece piece) {
  const DeviceScope scope(device_);
  check(cudaMemcpyAsync(piece.pinned, static_cast<const std::byte*>(buffer) + piece.offset, piece.bytes,
                        cudaMemcpyDeviceToHost, stream_),
        "copy from the GPU");
}

void CudaStaging::wait_for_queue() {
  const DeviceScope scope(device_);
  check(cudaStreamSynchronize(stream_), "finish its work");
}

}  // namespace kpconv::cuda
