// The order of what the CUDA runtime queues.

#include "core/context_state.hpp"
#include "faults/fake_cuda.hpp"
#include "gpu/gpu_backend.hpp"
#include "gpu/staging.hpp"
#include "operators/matrices.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

constexpr size_t chunk_bytes = gpu::Staging::chunk_bytes;
constexpr int64_t chunk_floats = chunk_bytes / sizeof(float);

void launch(Context& context, gpu::LaunchConfig config) {
  dynamic_cast<gpu::GpuBackend&>(state_of(context).backend())
      .runtime()
      .launch(gpu::Kernel::copy_rows, config, gpu::Arguments());
}

void check_holds(Context& context, const Array<float>& on_device, const Floats& expected) {
  check_equal(as_eigen(context.to_host(on_device.view())), expected);
}

/// Uploads of sizes round a chunk's, all queued before any is read.
void check_round_trips(Context& context) {
  std::vector<std::pair<Floats, Array<float>>> sent;
  for (const int64_t size : {int64_t{1}, chunk_floats - 1, int64_t{77}, chunk_floats, 2 * chunk_floats + 3}) {
    const Floats values = random_floats(size, 1, 1, size);
    sent.emplace_back(values, context.to_device(view(values)));
  }
  for (const auto& [values, on_device] : sent) check_holds(context, on_device, values);
}

}  // namespace

TEST_CASE_METHOD(WithFakeCuda, "transfers: an upload crosses the bus while a kernel is still queued") {
  cuda.copies_run_first = true;
  Context context("cuda");
  launch(context, {1});
  const Floats values = random_floats(3 * chunk_floats, 1, 1, 1);
  const auto on_device = context.to_device(view(values));
  CHECK(cuda.bytes_uploaded == 3 * chunk_bytes);
  CHECK(cuda.kernels.empty());
  check_holds(context, on_device, values);
  CHECK(cuda.kernels.size() == 1);
}

TEST_CASE_METHOD(WithFakeCuda, "transfers: an upload spares a pooled block that queued work still reads") {
  cuda.copies_run_first = GENERATE(false, true);
  const Floats first = random_floats(100000, 1, 1, 1);
  const Floats second = random_floats(100000, 1, 1, 2);
  Context context("cuda");
  auto result = context.allocate<float>(first.rows(), 1);
  auto input = context.to_device(view(first));
  context.copy(input.view(), result.view());
  const float* block = input.data();
  input = {};
  input = context.to_device(view(second));
  REQUIRE(input.data() == block);
  check_holds(context, result, first);
  check_holds(context, input, second);
}

TEST_CASE_METHOD(WithFakeCuda, "transfers: repeating them takes no more memory") {
  cuda.copies_run_first = GENERATE(false, true);
  Context context("cuda");
  check_round_trips(context);
  const std::pair left(cuda.device_bytes_left, cuda.pinned_bytes_left);
  check_round_trips(context);
  CHECK(std::pair(cuda.device_bytes_left, cuda.pinned_bytes_left) == left);
}

TEST_CASE_METHOD(WithFakeCuda, "transfers: with little pinned memory they take turns") {
  cuda.copies_run_first = GENERATE(false, true);
  cuda.pinned_bytes_left = 2 * chunk_bytes;
  Context context("cuda");
  check_round_trips(context);
}

TEST_CASE_METHOD(WithFakeCuda, "transfers: endless uploads pin a bounded amount") {
  const Floats values = random_floats(chunk_floats, 1, 1, 1);
  Context context("cuda");
  for (size_t upload = 0; upload < gpu::Staging::max_upload_chunks + 10; ++upload)
    context.to_device(view(values));
  CHECK(SIZE_MAX - cuda.pinned_bytes_left <= (gpu::Staging::max_upload_chunks + 1) * chunk_bytes);
}

TEST_CASE_METHOD(WithFakeCuda, "devices: the thread's own stays current and an array outlives its context") {
  const int current = cuda.current_device = GENERATE(-1, 0);
  const Floats values = random_floats(100000, 1, 1, 1);
  {
    const auto on_device = Context("cuda:1").to_device(view(values));
    CHECK(cuda.current_device == current);
    Context context("cuda:1");
    check_holds(context, on_device, values);
  }
  CHECK(cuda.current_device == current);
}

TEST_CASE_METHOD(WithFakeCuda, "streams: waiting for the caller's completes an upload") {
  cudaStream_t stream = nullptr;
  REQUIRE(cudaSetDevice(0) == cudaSuccess);
  REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamDefault) == cudaSuccess);
  check_error(ErrorCode::invalid_argument, {"not a stream of cuda:1"},
              [&] { Context(ContextOptions{.device = "cuda:1", .cuda_stream = stream}); });
  {
    Context context(ContextOptions{.cuda_stream = stream});
    const Floats values = random_floats(100000, 1, 1, 1);
    const auto on_device = context.to_device(view(values));
    REQUIRE(cudaStreamSynchronize(stream) == cudaSuccess);
    check_equal(Floats(Eigen::Map<const Floats>(on_device.data(), values.rows(), 1)), values);
  }
  CHECK(cudaStreamDestroy(stream) == cudaSuccess);
}

TEST_CASE_METHOD(WithFakeCuda, "watchdog: only a long launch under one is sliced and each group runs once") {
  cuda.has_watchdog = GENERATE(false, true);
  const int64_t count = GENERATE(1, 4, 5, 9, 1000, 200001);
  const int64_t instructions = GENERATE(as<int64_t>(), 1, 4096, int64_t{1} << 40);
  CAPTURE(cuda.has_watchdog, count, instructions);
  cuda.kernels.clear();
  Context context("cuda");
  launch(context, {.blocks = count, .instructions = instructions});
  context.synchronize();

  int64_t next = 0;
  bool in_order = true;
  for (const auto& [first, config] : cuda.kernels) {
    in_order = in_order && first == next;
    next += config;
  }
  CHECK(in_order);
  CHECK(next == count);
  const bool is_long = count > 4 && count * instructions > 100000000;
  CHECK((cuda.kernels.size() > 1) == (cuda.has_watchdog && is_long));
}

}  // namespace kpconv::test
