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

struct CUmemPoolHandle_st {
  std::multimap<size_t, void*> idle;
  size_t blocks = 0;
};

struct CUgraphNode_st {
  const void* kernel;
  std::function<void()> run;
};

struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;
};

struct CUgraphExec_st {
  cudaGraph_t graph;
};

namespace kpconv::test {
namespace {

constexpr int on_host = -1;

struct Block {
  std::vector<std::byte> bytes;
  int device;
  cudaMemPool_t pool = nullptr;
};

FakeCuda cuda;
CUctx_st contexts[] = {{0}, {1}};
std::map<const void*, Block, std::greater<>> blocks;
std::set<cudaStream_t> streams;
std::map<const void*, size_t> allowed_shared_bytes;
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
  expect(!cuda.captured, "work in a capture that it cannot replay");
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
  if (cudaMemPool_t pool = blocks.at(start).pool) --pool->blocks;
  bytes_left(device) += blocks.at(start).bytes.size();
  blocks.erase(start);
  --cuda.live_objects;
  return device_fault(call);
}

void trim(cudaMemPool_t pool) {
  for (const auto& [bytes, block] : std::exchange(pool->idle, {}))
    release("cudaFree", cuda.current_device, block);
}

bool is_valid(const void* kernel, dim3 grid, size_t shared_bytes) {
  return grid.x != 0 && grid.y != 0 && grid.y <= 65535 &&
         shared_bytes <= std::max<size_t>(48 << 10, allowed_shared_bytes[kernel]);
}

CUgraphNode_st node_of(const cudaKernelNodeParams& params) {
  expect(is_valid(params.func, params.gridDim, params.sharedMemBytes), "a node that could not be launched");
  return {params.func, bind_kernel(params.func, params.gridDim, params.blockDim, params.kernelParams,
                                   params.sharedMemBytes)};
}

void note_wait() {
  expect(!cuda.captured, "a wait during a capture");
  ++cuda.waits;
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

cudaError_t enqueue_kernel(cudaStream_t stream, const std::function<void()>& kernel) {
  ++cuda.launches;
  if (!cuda.captured)
    return enqueue(
        "cudaLaunchKernel", stream, cuda.runs_kernels ? kernel : [] {});
  cuda.captured->push_back(kernel);
  return cudaSuccess;
}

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
                                                 {cudaDevAttrMultiProcessorCount, cuda.runs_kernels ? 1 : 16},
                                                 {cudaDevAttrMaxSharedMemoryPerBlockOptin, 99 << 10},
                                                 {cudaDevAttrMemoryPoolsSupported, cuda.has_pools ? 1 : 0},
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
  attributes->ptxVersion = cuda.runs_kernels ? 90 : 75;
  return device_fault("cudaFuncGetAttributes");
}

cudaError_t FAKE(cudaMalloc)(void** start, size_t bytes) {
  return allocate("cudaMalloc", cuda.current_device, bytes, start);
}

cudaError_t FAKE(cudaMemPoolCreate)(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  if (const cudaError_t status = device_fault("cudaMemPoolCreate")) return status;
  expect(cuda.has_pools && properties->location.id == cuda.current_device,
         "a pool that the device cannot have");
  *pool = new CUmemPoolHandle_st;
  ++cuda.pools_made;
  ++cuda.live_objects;
  return cudaSuccess;
}

cudaError_t FAKE(cudaMemPoolDestroy)(cudaMemPool_t pool) {
  trim(pool);
  expect(pool->blocks == 0, "a pool destroyed with blocks in use");
  delete pool;
  --cuda.live_objects;
  return device_fault("cudaMemPoolDestroy");
}

cudaError_t FAKE(cudaMemPoolSetAttribute)(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*which*/,
                                          void* /*value*/) {
  return device_fault("cudaMemPoolSetAttribute");
}

cudaError_t FAKE(cudaMemPoolGetAttribute)(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*which*/, void* value) {
  *static_cast<uint64_t*>(value) = 0;
  return device_fault("cudaMemPoolGetAttribute");
}

cudaError_t FAKE(cudaMemPoolTrimTo)(cudaMemPool_t pool, size_t /*kept*/) {
  trim(pool);
  return device_fault("cudaMemPoolTrimTo");
}

// A freed block is lent again at once, as the stream's order allows.
cudaError_t FAKE(cudaMallocFromPoolAsync)(void** start, size_t bytes, cudaMemPool_t pool,
                                          cudaStream_t stream) {
  expect(streams.contains(stream) && !cuda.captured, "an allocation on a stream that is gone or captured");
  if (auto idle = pool->idle.extract(bytes)) {
    *start = idle.mapped();
    ++cuda.allocations;
    return device_fault("cudaMallocFromPoolAsync");
  }
  if (const cudaError_t status = allocate("cudaMallocFromPoolAsync", cuda.current_device, bytes, start))
    return status;
  blocks.at(*start).pool = pool;
  ++pool->blocks;
  return cudaSuccess;
}

cudaError_t FAKE(cudaFreeAsync)(void* start, cudaStream_t stream) {
  expect(streams.contains(stream) && !cuda.captured, "a block freed on a stream that is gone or captured");
  const Block& block = blocks.at(start);
  block.pool->idle.emplace(block.bytes.size(), start);
  return device_fault("cudaFreeAsync");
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
  note_wait();
  stream->run_until(stream->end());
  return device_fault("cudaStreamSynchronize");
}

cudaError_t FAKE(cudaDeviceSynchronize)() {
  note_wait();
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
  expect(bytes == sizeof(first_block) && offset == 0, "a copy that does not fit first_block");
  return enqueue("cudaMemcpyToSymbolAsync", stream,
                 [start = *static_cast<const unsigned*>(from)] { first_block = start; });
}

cudaError_t FAKE(cudaLaunchKernel)(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                   size_t shared_bytes, cudaStream_t stream) {
  if (!is_valid(kernel, grid, shared_bytes)) return cudaErrorInvalidConfiguration;
  if (cuda.runs_kernels)
    return enqueue_kernel(stream, bind_kernel(kernel, grid, block, arguments, shared_bytes));
  // As the prelude's block_index numbers them.
  return enqueue("cudaLaunchKernel", stream, [grid] {
    cuda.kernels.emplace_back(grid.y == 1 ? 0 : first_block, grid.y == 1 ? grid.x : grid.y);
  });
}

cudaError_t FAKE(cudaFuncSetAttribute)(const void* kernel, cudaFuncAttribute which, int value) {
  if (which != cudaFuncAttributeMaxDynamicSharedMemorySize || value > 99 << 10) return cudaErrorInvalidValue;
  allowed_shared_bytes[kernel] = value;
  return device_fault("cudaFuncSetAttribute");
}

cudaError_t FAKE(cudaStreamIsCapturing)(cudaStream_t /*stream*/, cudaStreamCaptureStatus* status) {
  *status = cuda.captured ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return device_fault("cudaStreamIsCapturing");
}

cudaError_t FAKE(cudaGraphCreate)(cudaGraph_t* graph, unsigned /*flags*/) {
  *graph = new CUgraph_st;
  ++cuda.live_objects;
  return cudaSuccess;
}

cudaError_t FAKE(cudaGraphDestroy)(cudaGraph_t graph) {
  delete graph;
  --cuda.live_objects;
  return cudaSuccess;
}

cudaError_t FAKE(cudaGraphAddKernelNode)(cudaGraphNode_t* node, cudaGraph_t graph,
                                         const cudaGraphNode_t* before, size_t count,
                                         const cudaKernelNodeParams* params) {
  expect(graph->nodes.empty() ? count == 0 : count == 1 && *before == &graph->nodes.back(),
         "a node out of line");
  *node = &graph->nodes.emplace_back(node_of(*params));
  return device_fault("cudaGraphAddKernelNode");
}

cudaError_t FAKE(cudaGraphInstantiateWithFlags)(cudaGraphExec_t* executable, cudaGraph_t graph,
                                                unsigned long long /*flags*/) {
  *executable = new CUgraphExec_st{graph};
  ++cuda.live_objects;
  return cudaSuccess;
}

cudaError_t FAKE(cudaGraphExecDestroy)(cudaGraphExec_t executable) {
  delete executable;
  --cuda.live_objects;
  return cudaSuccess;
}

cudaError_t FAKE(cudaGraphExecKernelNodeSetParams)(cudaGraphExec_t /*executable*/, cudaGraphNode_t node,
                                                   const cudaKernelNodeParams* params) {
  expect(node->kernel == params->func, "a node given another kernel");
  *node = node_of(*params);
  return device_fault("cudaGraphExecKernelNodeSetParams");
}

cudaError_t FAKE(cudaGraphLaunch)(cudaGraphExec_t executable, cudaStream_t stream) {
  if (cuda.captured) return cudaErrorStreamCaptureUnsupported;
  ++cuda.graph_launches;
  for (const CUgraphNode_st& node : executable->graph->nodes) {
    if (const cudaError_t status = enqueue_kernel(stream, node.run)) return status;
  }
  return cudaSuccess;
}

}  // extern "C"

}  // namespace kpconv::test
