#include <map>
#include <numeric>

#include "core/views.hpp"
#include "gpu/gpus.hpp"
#include "gpu/memory_pool.hpp"
#include "gpu/staging.hpp"

namespace kpconv::test {
namespace {

constexpr size_t mebibyte = size_t{1} << 20;

/// A device that only keeps accounts.
class CountingPool final : public gpu::MemoryPool {
 public:
  explicit CountingPool(size_t capacity, size_t largest_block = 1024 * mebibyte)
      : MemoryPool("device:7", largest_block), capacity_(capacity) {}

  size_t held = 0;
  int allocations = 0;

 private:
  void* allocate_block(size_t bytes) override {
    if (held + bytes > capacity_) return nullptr;
    held += bytes;
    return &sizes_.emplace(allocations++, bytes).first->second;
  }
  void free_block(void* block) noexcept override { held -= *static_cast<size_t*>(block); }

  size_t capacity_;
  std::map<int, size_t> sizes_;
};

}  // namespace

TEST_CASE("pool: repeated work allocates nothing", "[host]") {
  CountingPool pool(1024 * mebibyte);
  const auto work = [&] {
    void* kept = pool.allocate(1000);
    for (size_t bytes = 1; bytes < 100 * mebibyte; bytes = 3 * bytes + 1) pool.release(pool.allocate(bytes));
    void* other = pool.allocate(1000);
    CHECK(other != kept);
    pool.release(other);
    pool.release(kept);
  };
  work();
  const int cold = pool.allocations;
  work();
  CHECK(pool.allocations == cold);
}

TEST_CASE("pool: idle blocks make room and then the error names the device", "[host]") {
  CountingPool pool(10 * mebibyte, 9 * mebibyte);
  pool.release(pool.allocate(6 * mebibyte));
  void* block = pool.allocate(8 * mebibyte + 1);
  CHECK(pool.held == 9 * mebibyte);
  check_error(ErrorCode::out_of_memory, {"device:7", "2 MiB more"}, [&] { pool.allocate(2 * mebibyte); });
  check_error(ErrorCode::out_of_memory, {"device:7", "above 9 MiB"},
              [&] { pool.allocate(9 * mebibyte + 1); });
  pool.close();
  CHECK(pool.held == 9 * mebibyte);
  pool.release(block);
  CHECK(pool.held == 0);
}

TEST_CASE("pool: ever-changing sizes do not pile up", "[host]") {
  CountingPool pool(SIZE_MAX / 2);
  for (size_t size = 1; size <= 1024; ++size) pool.release(pool.allocate(size * mebibyte));
  CHECK(pool.held <= 5 * 1024 * mebibyte);
}

TEST_CASE("pool: an array outlives its context") {
  on_every_gpu([](Context& context, gpu::GpuBackend& backend) {
    const std::vector<float> values{1, 2, 3};
    const auto array = Context(context.device().id).to_device(view_of(values));
    CHECK(download(backend, array.view()) == values);
  });
}

TEST_CASE("pool: more than a device holds is refused and the context goes on", "[large]") {
  on_every_gpu([](Context& context, gpu::GpuBackend& backend) {
    check_error(ErrorCode::out_of_memory, {context.device().id},
                [&] { context.allocate<float>(1 << 30, 1 << 12); });
    auto values = upload(backend, View<const int32_t>(std::vector{4, 5}.data(), 2, 1));
    backend.runtime().exclusive_sum(values);
    CHECK(download(backend, values.view()) == std::vector{0, 4});
  });
}

TEST_CASE("staging: uploads into a block that is still being read keep their order", "[large]") {
  on_every_gpu([](Context& context, gpu::GpuBackend& backend) {
    std::vector<int32_t> values(2 * gpu::Staging::chunk_bytes / sizeof(int32_t) + 77);
    std::vector<Array<int32_t>> copies;
    for (int round = 0; round < 4; ++round) {
      std::iota(values.begin(), values.end(), round);
      const auto pooled = upload(backend, view_of(values));
      copies.push_back(context.to_device(pooled.view()));
    }
    for (int round = 0; round < 4; ++round) {
      std::iota(values.begin(), values.end(), round);
      CHECK((download(backend, copies[round].view()) == values));
    }
  });
}

// CTest gives PoCL a laptop's limits.
TEST_CASE("within a laptop's limits", "[.]") {
  on_every_gpu([](Context& context, gpu::GpuBackend& /*backend*/) {
    if (context.device().gpu) return;
    check_error(ErrorCode::out_of_memory, {context.device().id, "holds none above"},
                [&] { context.allocate<std::byte>(1024 * mebibyte + 1, 1); });
    for (const SelfTestResult& result : selftest(context)) {
      CAPTURE(result.name, result.detail);
      CHECK(result.passed);
    }
  });
}

}  // namespace kpconv::test
