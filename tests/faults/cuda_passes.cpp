// Recorded passes and memory on the CUDA runtime, whose kernels run in the emulator.

#include <iostream>

#include "faults/fake_cuda.hpp"
#include "networks/scans.hpp"

namespace kpconv::test {
namespace {

struct WithStream : WithFakeCuda {
  WithStream() {
    cuda.runs_kernels = true;
    REQUIRE(cudaSetDevice(0) == cudaSuccess);
    REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamDefault) == cudaSuccess);
  }
  ~WithStream() {
    cudaStreamSynchronize(stream);
    cudaStreamDestroy(stream);
  }

  void reset_counts() { cuda.allocations = cuda.waits = cuda.launches = cuda.graph_launches = 0; }

  cudaStream_t stream = nullptr;
};

}  // namespace

TEST_CASE_METHOD(WithStream,
                 "passes: a prepared pass is one graph of under 120 launches with no allocation or wait") {
  const Model model = scan_model(shared_file("models/als_small"));
  Context context(ContextOptions{.precision = Precision::half, .cuda_stream = stream});
  ScanLabeller labeller(context, model, {500, scan_columns});
  REQUIRE(labeller.is_recorded());
  const std::array scans{random_scan(model, 200, 1), random_scan(model, 290, 2)};
  const std::array placed{context.to_device(view(scans[0])), context.to_device(view(scans[1]))};
  std::array labels{context.allocate<int32_t>(200, 1), context.allocate<int32_t>(290, 1)};

  // The second is queued before the first has run.
  reset_counts();
  for (size_t i = 0; i < 2; ++i)
    labeller.label(context, {placed[i].data(), placed[i].rows(), 5, scan_stride, Memory::device}, labels[i]);
  CHECK(cuda.allocations == 0);
  CHECK(cuda.waits == 0);
  CHECK(cuda.graph_launches == 2);
  CHECK(cuda.launches / 2 < 120);
  std::cout << "a pass has " << cuda.launches / 2 << " launches\n";
  for (size_t i = 0; i < 2; ++i) check_scan_labels(model, scans[i], context.to_host(labels[i].view()), 5e-3F);

  // From the host and back, the one wait is for the labels.
  reset_counts();
  Array<int32_t> on_host(290, 1);
  labeller.label(context, scan_view(scans[1]), on_host);
  CHECK(cuda.allocations == 0);
  CHECK(cuda.waits == 1);
  check_equal(as_eigen(on_host), Ints(as_eigen(context.to_host(labels[1].view()))));
}

TEST_CASE_METHOD(WithStream, "passes: the caller's capture holds a pass and replays it on new points") {
  const Model model = scan_model(golden_file("networks/rigid"));
  Context context(ContextOptions{.cuda_stream = stream});
  ScanLabeller labeller(context, model, {300, scan_columns});
  auto buffer = context.allocate<float>(300, scan_stride);
  auto labels = context.allocate<int32_t>(300, 1);
  auto older = context.allocate<float>(1, 1);
  ScanLabeller stepwise(context, scan_model(golden_file("networks/closest")), {300, scan_columns});
  cuda.captured.emplace();
  older = {};
  check_error(ErrorCode::invalid_argument, {"captured"}, [&] { labeller.check(context); });
  check_error(ErrorCode::invalid_argument, {"captured", "not recorded"}, [&] {
    stepwise.label(context, {buffer.data(), 300, 5, scan_stride, Memory::device}, labels);
  });
  labeller.label(context, {buffer.data(), 300, 5, scan_stride, Memory::device}, labels);
  check_error(ErrorCode::invalid_argument, {"captured"},
              [&] { labeller.label(context, scan_view(random_scan(model, 300, 1)), labels); });
  const std::vector<std::function<void()>> graph =
      std::exchange(cuda.captured, {}).value_or(std::vector<std::function<void()>>());
  for (const unsigned seed : {1, 2}) {
    // A shorter scan fills the rest of the buffer with NaN.
    Floats scan = random_scan(model, 300, seed);
    scan.bottomRows(20 * seed).setConstant(NAN);
    context.copy(view(scan), buffer.view());
    context.synchronize();
    for (const auto& kernel : graph) kernel();
    check_scan_labels(model, scan, context.to_host(labels.view()));
  }
}

TEST_CASE_METHOD(WithStream, "memory: the caller's allocator gives every array and gets each back") {
  std::map<void*, size_t> lent;
  bool has_room = true;
  const CudaAllocator allocator{[&](size_t bytes) -> void* {
                                  void* block = nullptr;
                                  if (has_room && cudaMalloc(&block, bytes) == cudaSuccess)
                                    lent[block] = bytes;
                                  return block;
                                },
                                [&](void* block) {
                                  cudaStreamSynchronize(stream);
                                  cudaFree(block);
                                  lent.erase(block);
                                }};
  check_error(ErrorCode::invalid_argument, {"needs cuda_stream"},
              [&] { Context(ContextOptions{.cuda_allocator = allocator}); });
  Array<float> kept;
  {
    Context context(ContextOptions{.cuda_stream = stream, .cuda_allocator = allocator});
    CHECK(linear(context, view(column({1, 2})), view(column({3})))(1) == 6);
    kept = context.allocate<float>(5, 1);
    has_room = false;
    check_error(ErrorCode::out_of_memory, {"cuda_allocator", "28 bytes"},
                [&] { context.allocate<float>(7, 1); });
  }
  CHECK(cuda.pools_made == 0);
  CHECK(lent == std::map<void*, size_t>{{kept.data(), 20}});
  kept = {};
  CHECK(lent.empty());
}

TEST_CASE_METHOD(WithStream, "memory: a device without pools works too") {
  cuda.has_pools = false;
  Context context("cuda");
  CHECK(linear(context, view(column({1, 2})), view(column({3})))(1) == 6);
  CHECK(cuda.pools_made == 0);
}

}  // namespace kpconv::test
