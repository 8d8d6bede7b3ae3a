// What a process gets when it cannot have a GPU.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "gpu/gpus.hpp"
#include "operators/matrices.hpp"

namespace kpconv::test {
namespace {

void check_without_opencl(const std::string& problem, const std::string& advice) {
  const std::vector<DeviceInfo> found = opencl_provider().list();
  REQUIRE(found.size() == 1);
  CHECK(found[0].id == "opencl");
  CHECK_FALSE(found[0].usable);
  check_error(ErrorCode::device_unavailable, {problem, advice}, [] { Context{"opencl"}; });

  Context context;
  const Floats points = on_x_axis({0, 1});
  check_equal(as_eigen(radius_search(context, view(points), view(points), 2, 2)), table({{0, 1}, {1, 0}}));
}

}  // namespace

// CTest gives these two their environments.
TEST_CASE("without a loader", "[.]") { check_without_opencl("libOpenCL.so.1", "ocl-icd-libopencl1"); }
TEST_CASE("without a platform", "[.]") {
  for (const char* advice : {"intel-opencl-icd", "ROCm", "RUSTICL_ENABLE"})
    check_without_opencl("no platform", advice);
}

TEST_CASE("listing: each entry is usable or says why not and what to do", "[host]") {
  for (const Provider& provider : {cuda_provider(), opencl_provider()}) {
    const std::vector<DeviceInfo> found = provider.list();
    REQUIRE_FALSE(found.empty());
    for (const DeviceInfo& device : found) {
      CHECK(device.id.starts_with(provider.name));
      CHECK(device.problem.empty() == device.usable);
      CHECK(device.advice.empty() == device.usable);
    }
  }
}

TEST_CASE("fork: a child is refused the device and can destroy what it inherited", "[large]") {
  on_every_gpu([](Context& other, gpu::GpuBackend& /*backend*/) {
    const std::string id = other.device().id;
    const Floats points = random_floats(50000, 3, 1, 1);
    std::optional<Context> context(std::in_place, id);
    // The search is still queued at the fork, so a child that waited for it would hang.
    const auto device_points = context->to_device(view(points));
    Array<int32_t> neighbors = radius_search(*context, device_points, device_points, 0.1, 30);

    const pid_t child = fork();
    if (child == 0) {
      alarm(120);
      neighbors = {};
      context.reset();
      const auto usable = [&](const DeviceInfo& device) { return device.id == id && device.usable; };
      if (std::ranges::any_of(devices(), usable)) _exit(2);
      try {
        Context{id};
      } catch (const Error& error) {
        _exit(std::string(error.what()).find("forked") == std::string::npos ? 3 : 0);
      }
      _exit(4);
    }
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child);
    CHECK(status == 0);
    CHECK(context->to_host(neighbors.view())(49999, 0) == 49999);
  });
}

}  // namespace kpconv::test
