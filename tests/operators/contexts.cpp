#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "operators/devices.hpp"
#include "operators/search_oracle.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

bool has_usable(const std::string& backend) {
  return std::ranges::any_of(devices(),
                             [&](const DeviceInfo& d) { return d.usable && d.id.starts_with(backend); });
}

/// Whether `check` holds in a forked child, which is stopped if it hangs.
bool holds_in_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

TEST_CASE("devices: the cases ran on OpenCL", "[large]") {
  if (!has_usable("opencl")) skip_without_opencl("no OpenCL device is usable");
  CHECK(Context("opencl").device().id.starts_with("opencl:"));
}

TEST_CASE("devices: the cases ran on CUDA", "[large]") {
  if (!has_usable("cuda")) skip_even_in_ci("no CUDA device is usable");
  CHECK(Context("cuda").device().id.starts_with("cuda:"));
}

TEST_CASE("devices: auto says what it chose and why", "[large]") {
  const Context context;
  CHECK(context.device().usable);
  CHECK((context.device().gpu || context.device().id == "cpu"));
  CHECK(context.device_reason().find("GPU") != std::string::npos);
}

TEST_CASE("devices: one asked for by name is used or refused") {
  for (const std::string name : {"gpu", "cuda:", "cuda:-1", "opencl:x", "cpu:0", ""}) {
    check_error(ErrorCode::invalid_argument, {"'" + name + "'", "cuda:N"}, [&] { Context{name}; });
  }
  for (const std::string name : {"cuda:99", "opencl:99"}) {
    check_error(ErrorCode::device_unavailable, {name}, [&] { Context{name}; });
  }
  check_error(ErrorCode::invalid_argument, {"threads"}, [] { Context(ContextOptions{.threads = -1}); });
  check_error(ErrorCode::invalid_argument, {"stream"},
              [] { Context(ContextOptions{.device = "cpu", .cuda_stream = nullptr}); });
}

TEST_CASE("devices: selftest passes", "[large]") {
  on_every_device([](Context& context) {
    const std::vector<SelfTestResult> results = selftest(context);
    CHECK(results.size() >= 29);
    for (const SelfTestResult& result : results) {
      INFO(result.name << ": " << result.detail);
      CHECK(result.passed);
    }
  });
}

TEST_CASE("threads: their number changes no bit", "[large]") {
  const Floats points = random_floats(30000, 3, 1, 1);
  const Floats features = random_floats(30000, 64, 1, 2);
  const Floats kernel = random_floats(5, 3, 0.1F, 3);
  const Floats weights = random_floats(320, 260, 1, 4);
  std::vector<Floats> first;
  on_several_thread_counts([&](Context& context) {
    const auto cells = grid_subsample(context, view(points), 0.3, {.features = view(features)});
    const auto neighbors = radius_search(context, cells.points, view(points), 0.15, 30);
    const std::vector<Floats> results{as_eigen(cells.features), as_eigen(neighbors).cast<float>(),
                                      as_eigen(convolve(context, cells.points, view(points), neighbors,
                                                        view(features), view(kernel), view(weights), 0.08)),
                                      as_eigen(linear(context, cells.features, input(weights.topRows(64)))),
                                      as_eigen(global_average(context, view(features)))};
    if (first.empty()) first = results;
    for (size_t i = 0; i < results.size(); ++i) check_equal(results[i], first[i]);
  });
}

TEST_CASE("threads: forked children search without their parent's workers", "[large]") {
  const Floats points = random_floats(30000, 3, 1, 1);
  const auto search = [&](Context& context) {
    return as_eigen(radius_search(context, view(points), view(points), 0.1, 16));
  };
  std::optional<Context> inherited(std::in_place, "cpu");
  const Ints expected = search(*inherited);
  for (int child = 0; child < 2; ++child) {
    CHECK(holds_in_child([&] {
      Context fresh("cpu");
      const bool same = search(*inherited) == expected && search(fresh) == expected;
      inherited.reset();
      return same;
    }));
  }
  on_every_backend([&](Context& context) {
    if (context.device().id == "cpu") return;
    CHECK(holds_in_child([&] {
      try {
        search(context);
      } catch (const Error& error) {
        return error.code() == ErrorCode::device_unavailable;
      }
      return false;
    }));
  });
}

TEST_CASE("sizes: a table past 2^31 entries is addressed with 64 bits", "[large]") {
  // A stride gives a few rows the offsets of 20,000,000 rows of 128. Untouched pages cost nothing.
  constexpr int64_t stride = int64_t{20'000'000} * 128 / 4;
  constexpr size_t bytes = 5 * stride * sizeof(int32_t);
  void* pages =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) skip("no room for a sparse mapping of 13 GB");
  const View<int32_t> far_rows(static_cast<int32_t*>(pages), 5, 128, stride);
  const Floats points = on_x_axis({0, 1, 2, 3, 4});
  const Floats features = column({0, 10, 20, 30, 40});
  Context context("cpu");
  radius_search(context, view(points), view(points), 1.5, {}, far_rows);
  check_equal(as_eigen(context.to_host(far_rows)), oracle::radius_search(points, points, 1.5, 128));
  check_equal(as_eigen(max_pool(context, view(features), far_rows)), column({10, 20, 30, 40, 40}));
  check_equal(as_eigen(convolve(context, view(points), view(points), far_rows, view(features),
                                view(on_x_axis({0})), view(column({1})), 0.5)),
              features);
  knn_search(context, view(points), view(points), {}, far_rows);
  check_equal(as_eigen(context.to_host(far_rows)), oracle::knn_search(points, points, 128));
  munmap(pages, bytes);
}

}  // namespace kpconv::test
