#include "faults/fake_cuda.hpp"

#include <cuda.h>

#include <cstring>
#include <deque>
#include <functional>
#include <set>
#include <string_view>

#include "support/catch.hpp"

struct CUctx_st {
  int device;
};

struct CUstream_st {
  int device = 0;
  bool blocking = true;
  std::deque<std::function<void()>> queued;
  size_t finished = 0;

  size_t end() const { return finished + queued.size(); }
  void run_until(size_t position) {
    for (; finished < position; ++finished) {
      queued.front()();
      queued.pop_front();
    }
  }
};

struct CUevent_st {
  cudaStream_t stream = nullptr;
  size_t position = 0;
};

namespace kpconv::test {
namespace {

constexpr int on_host = -1;

struct Block {
  std::vector<std::byte> bytes;
  int device;
};

FakeCuda cuda;
CUctx_st contexts[] = {{0}, {1}};
std::map<const void*, Block, std::greater<>> blocks;
std::set<cudaStream_t> streams;
unsigned first_block = 0;

void expect(bool condition, const char* misuse) {
  if (!condition) cuda.misuses.emplace_back(misuse);
}

cudaError_t fault(const char* call) {
  return cuda.faults.contains(call) ? cuda.faults.at(call) : cudaSuccess;
}

cudaError_t device_fault(const char* call) {
  expect(cuda.current_device >= 0, "a call that would open GPU 0 by default");
  return cuda.faults.contains("*") ? cuda.faults.at("*") : fault(call);
}

bool lies_on(int device, const void* start, size_t bytes) {
  const auto found = blocks.lower_bound(start);
  if (found == blocks.end() || found->second.device != device) return false;
  const std::vector<std::byte>& block = found->second.bytes;
  return static_cast<const std::byte*>(start) + bytes <= block.data() + block.size();
}

cudaError_t enqueue(const char* call, cudaStream_t stream, std::function<void()> work) {
  if (const cudaError_t status = device_fault(call)) return status;
  expect(stream->device == cuda.current_device, "work for a stream of another device");
  stream->queued.push_back(std::move(work));
  if (cuda.copies_run_first && !stream->blocking) stream->run_until(stream->end());
  return cudaSuccess;
}

size_t& bytes_left(int device) { return device == on_host ? cuda.pinned_bytes_left : cuda.device_bytes_left; }

cudaError_t allocate(const char* call, int device, size_t bytes, void** start) {
  if (const cudaError_t status = device_fault(call)) return status;
  if (bytes > bytes_left(device)) return cudaErrorMemoryAllocation;
  bytes_left(device) -= bytes;
  Block block{std::vector(bytes, std::byte{0xcd}), device};
  *start = block.bytes.data();
  blocks.emplace(*start, std::move(block));
  ++cuda.allocations;
  ++cuda.live_objects;
  return cudaSuccess;
}

cudaError_t release(const char* call, int device, void* start) {
  expect(blocks.at(start).device == device, "a block freed on another device");
  bytes_left(device) += blocks.at(start).bytes.size();
  blocks.erase(start);
  --cuda.live_objects;
  return device_fault(call);
}

CUresult get_context(CUcontext* context) {
  *context = cuda.current_device < 0 ? nullptr : &contexts[cuda.current_device];
  return CUDA_SUCCESS;
}

CUresult set_context(CUcontext context) {
  cuda.current_device = context == nullptr ? -1 : context->device;
  return CUDA_SUCCESS;
}

CUresult get_stream_context(CUstream stream, CUcontext* context) {
  *context = &contexts[stream->device];
  return CUDA_SUCCESS;
}

}  // namespace

FakeCuda& fake_cuda() { return cuda; }

WithFakeCuda::~WithFakeCuda() {
  CAPTURE(cuda.misuses);
  CHECK(cuda.misuses.empty());
  CHECK(cuda.live_objects == 0);
}

// Two steps, because CUDA's headers rename some functions.
#define WRAPPER(name) __wrap_##name
#define FAKE(name) WRAPPER(name)

// The linker chooses the names that start with __wrap_ and __real_.
extern "C" {

void* __real_dlopen(const char* name, int flags);
void* __real_dlsym(void* library, const char* name);

// The program itself stands for the driver, so what is left of the real runtime finds no GPU.
void* FAKE(dlopen)(const char* name, int flags) {
  const bool is_driver = name != nullptr && std::string_view(name) == "libcuda.so.1";
  return __real_dlopen(is_driver ? nullptr : name, flags);
}

void* FAKE(dlsym)(void* library, const char* name) {
  const std::string_view wanted = name;
  if (wanted == "cuCtxGetCurrent") return reinterpret_cast<void*>(get_context);
  if (wanted == "cuCtxSetCurrent") return reinterpret_cast<void*>(set_context);
  if (wanted == "cuStreamGetCtx") return reinterpret_cast<void*>(get_stream_context);
  return __real_dlsym(library, name);
}

cudaError_t FAKE(cudaGetLastError)() { return cudaSuccess; }

cudaError_t FAKE(cudaDriverGetVersion)(int* version) {
  *version = cuda.driver_version;
  return cudaSuccess;
}

cudaError_t FAKE(cudaGetDeviceCount)(int* count) {
  *count = cuda.devices;
  return cuda.driver_version / 1000 < CUDART_VERSION / 1000 ? cudaErrorInsufficientDriver : cudaSuccess;
}

cudaError_t FAKE(cudaDeviceGetAttribute)(int* value, cudaDeviceAttr attribute, int /*device*/) {
  const std::map<cudaDeviceAttr, int> attributes{{cudaDevAttrComputeMode, cudaComputeModeDefault},
                                                 {cudaDevAttrKernelExecTimeout, cuda.has_watchdog ? 1 : 0},
                                                 {cudaDevAttrMultiProcessorCount, 16},
                                                 {cudaDevAttrComputeCapabilityMajor, cuda.architecture / 10},
                                                 {cudaDevAttrComputeCapabilityMinor, cuda.architecture % 10}};
  *value = attributes.at(attribute);
  return cudaSuccess;
}

cudaError_t FAKE(cudaGetDeviceProperties)(cudaDeviceProp* properties, int /*device*/) {
  *properties = {.name = "Fake"};
  properties->major = cuda.architecture / 10;
  properties->minor = cuda.architecture % 10;
  return cudaSuccess;
}

cudaError_t FAKE(cudaSetDevice)(int device) {
  cuda.current_device = device;
  return fault("cudaSetDevice");
}

cudaError_t FAKE(cudaFuncGetAttributes)(cudaFuncAttributes* attributes, const void* /*kernel*/) {
  *attributes = {};
  return device_fault("cudaFuncGetAttributes");
}

cudaError_t FAKE(cudaMalloc)(void** start, size_t bytes) {
  return allocate("cudaMalloc", cuda.current_device, bytes, start);
}

cudaError_t FAKE(cudaHostAlloc)(void** start, size_t bytes, unsigned /*flags*/) {
  return allocate("cudaHostAlloc", on_host, bytes, start);
}

cudaError_t FAKE(cudaFree)(void* start) { return release("cudaFree", cuda.current_device, start); }
cudaError_t FAKE(cudaFreeHost)(void* start) { return release("cudaFreeHost", on_host, start); }

cudaError_t FAKE(cudaStreamCreateWithFlags)(cudaStream_t* stream, unsigned flags) {
  if (const cudaError_t status = device_fault("cudaStreamCreateWithFlags")) return status;
  *stream = new CUstream_st{.device = cuda.current_device, .blocking = flags != cudaStreamNonBlocking};
  streams.insert(*stream);
  ++cuda.live_objects;
  return cudaSuccess;
}

cudaError_t FAKE(cudaStreamDestroy)(cudaStream_t stream) {
  expect(stream->queued.empty(), "a stream destroyed with its work undone");
  streams.erase(stream);
  delete stream;
  --cuda.live_objects;
  return device_fault("cudaStreamDestroy");
}

cudaError_t FAKE(cudaStreamSynchronize)(cudaStream_t stream) {
  stream->run_until(stream->end());
  return device_fault("cudaStreamSynchronize");
}

cudaError_t FAKE(cudaDeviceSynchronize)() {
  for (cudaStream_t stream : streams) {
    if (stream->device == cuda.current_device) stream->run_until(stream->end());
  }
  return device_fault("cudaDeviceSynchronize");
}

cudaError_t FAKE(cudaEventCreateWithFlags)(cudaEvent_t* event, unsigned /*flags*/) {
  if (const cudaError_t status = device_fault("cudaEventCreateWithFlags")) return status;
  *event = new CUevent_st;
  ++cuda.live_objects;
  return cudaSuccess;
}

cudaError_t FAKE(cudaEventDestroy)(cudaEvent_t event) {
  delete event;
  --cuda.live_objects;
  return device_fault("cudaEventDestroy");
}

cudaError_t FAKE(cudaEventRecord)(cudaEvent_t event, cudaStream_t stream) {
  *event = {stream, stream->end()};
  return device_fault("cudaEventRecord");
}

cudaError_t FAKE(cudaStreamWaitEvent)(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return enqueue("cudaStreamWaitEvent", stream, [record = *event] {
    if (record.stream != nullptr) record.stream->run_until(record.position);
  });
}

cudaError_t FAKE(cudaMemcpyAsync)(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                  cudaStream_t stream) {
  return enqueue("cudaMemcpyAsync", stream, [=] {
    const bool valid = lies_on(kind == cudaMemcpyHostToDevice ? on_host : stream->device, from, bytes) &&
                       lies_on(kind == cudaMemcpyDeviceToHost ? on_host : stream->device, to, bytes);
    expect(valid, "a copy with memory that is pageable, freed or of another device");
    if (valid) std::memcpy(to, from, bytes);
    if (kind == cudaMemcpyHostToDevice) cuda.bytes_uploaded += bytes;
  });
}

cudaError_t FAKE(cudaMemcpyToSymbolAsync)(const void* /*symbol*/, const void* from, size_t bytes,
                                          size_t offset, cudaMemcpyKind /*kind*/, cudaStream_t stream) {
  expect(bytes == sizeof(first_block) && offset == 0, "a copy that does not fit slice_start");
  return enqueue("cudaMemcpyToSymbolAsync", stream,
                 [start = *static_cast<const unsigned*>(from)] { first_block = start; });
}

cudaError_t FAKE(cudaLaunchKernel)(const void* /*kernel*/, dim3 grid, dim3 /*block*/, void** /*arguments*/,
                                   size_t /*scratch*/, cudaStream_t stream) {
  if (grid.x == 0 || grid.y == 0 || grid.y > 65535) return cudaErrorInvalidConfiguration;
  // As the prelude's group_index numbers them.
  return enqueue("cudaLaunchKernel", stream, [grid] {
    cuda.kernels.emplace_back(grid.y == 1 ? 0 : first_block, grid.y == 1 ? grid.x : grid.y);
  });
}

}  // extern "C"

}  // namespace kpconv::test
