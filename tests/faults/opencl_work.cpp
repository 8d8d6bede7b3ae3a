// What the OpenCL runtime asks of a GPU's driver while all goes well.

#include <future>

#include "faults/mock_opencl.hpp"
#include "gpu/layer_results.hpp"
#include "networks/allocations.hpp"
#include "operators/matrices.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

/// The bundled network on a slab with about one point for each of its cells.
struct Pass {
  Floats run(Context& context) const {
    Floats logits(points.rows(), std::ssize(model.info().classes));
    run(context, logits);
    return logits;
  }

  void run(Context& context, Floats& logits) const {
    model.forward(context, view(points), view(features), lengths, output(logits));
  }

  std::array<MockGpu, 2>& gpus = mock_gpus();
  Model model = Model::load(source_file("models/airborne.safetensors"));
  Floats points = random_floats(3000, 3, 1, 1) * Eigen::Vector3f(11, 11, 0.5F).asDiagonal();
  Floats features = Floats::Ones(3000, std::ssize(model.info().features));
  Lengths lengths{2500, 500};
};

}  // namespace

TEST_CASE_METHOD(Pass, "watchdog: sliced launches give the same bits") {
  gpus[0].numbers[CL_DEVICE_MAX_COMPUTE_UNITS] = 96;
  // So slow a device gets the smallest sub-launches.
  gpus[1].numbers[CL_DEVICE_MAX_COMPUTE_UNITS] = 0;
  Context whole("opencl:0");
  Context parted("opencl:1");
  check_equal(run(parted), run(whole));
  CHECK(gpus[0].later_sub_launches == 0);
  CHECK(gpus[1].later_sub_launches > gpus[1].launches);
}

TEST_CASE("watchdog: sliced gradients have the same bits") {
  auto& gpus = mock_gpus();
  gpus[0].numbers[CL_DEVICE_MAX_COMPUTE_UNITS] = 96;
  gpus[1].numbers[CL_DEVICE_MAX_COMPUTE_UNITS] = 0;
  Context whole("opencl:0");
  Context parted("opencl:1");
  for (const LayerKind kind : {LayerKind::modulated, LayerKind::attentive}) {
    const ConvolutionCase layer = random_case(kind, {900, 700, 9, 15, 8, 4});
    const std::vector<Floats> expected = results_of(whole, layer);
    const std::vector<Floats> found = results_of(parted, layer);
    for (size_t index = 0; index < found.size(); ++index) check_equal(found[index], expected[index]);
  }
  CHECK(gpus[1].later_sub_launches > 0);
}

TEST_CASE_METHOD(Pass, "programs: variants and training are built on first use and may fail alone") {
  Context context("opencl:0");
  const Floats logits = run(context);
  CHECK(gpus[0].source_builds == 1);
  const ConvolutionCase layer = random_case(LayerKind::deformable, {9, 7, 3, 2, 4, 4});
  run_forward(context, layer);
  CHECK(gpus[0].source_builds == 2);

  gpus[0].build_log = "error: too many kernels";
  check_error(ErrorCode::device_unavailable, {"too many kernels"}, [&] { results_of(context, layer); });
  check_equal(run(context), logits);
  gpus[0].build_log.reset();
  check_results(context, layer);
}

TEST_CASE_METHOD(Pass, "memory: a warm pass allocates nothing on the host or the device") {
  Context context("opencl:0");
  Floats logits = run(context);
  const int buffers = gpus[0].buffers_made;
  REQUIRE(buffers > 0);
  const int64_t allocations = allocation_count();
  for (int pass = 0; pass < 3; ++pass) run(context, logits);
  const int64_t allocations_after = allocation_count();
  CHECK(allocations_after == allocations);
  CHECK(gpus[0].buffers_made == buffers);
}

TEST_CASE_METHOD(Pass, "transfers: an upload does not wait for queued kernels") {
  const Floats original = random_floats(1000000, 3, 1, 2);
  Floats host = original;
  Context context("opencl:0");
  const auto on_device = context.to_device(view(points));
  const auto neighbors = radius_search(context, on_device, on_device, 1, 20);
  const int waits = gpus[0].waits;
  const auto uploaded = context.to_device(view(host));
  CHECK(gpus[0].waits == waits);
  host.setZero();
  check_equal(as_eigen(context.to_host(uploaded.view())), original);
  CHECK(gpus[0].waits > waits);
}

TEST_CASE_METHOD(Pass, "threads: each opens and uses its own device") {
  const auto work = [&](const char* device) {
    Context context(device);
    run(context);
    return run(context);
  };
  auto other = std::async(std::launch::async, work, "opencl:1");
  const Floats logits = work("opencl:0");
  check_equal(other.get(), logits);
  CHECK(gpus[0].launches == gpus[1].launches);
  Context cpu("cpu");
  check_close(logits, run(cpu));
}

}  // namespace kpconv::test
