// Labelling a cloud on GPUs that share the job, or fail in the middle of it.

#include <cmath>
#include <tuple>

#include "faults/mock_opencl.hpp"
#include "faults/warnings.hpp"
#include "operators/matrices.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

/// Ground with flat roofs and a thicket, over four tiles.
Doubles make_town() {
  Doubles points = random_floats(3000, 3, 1, 1).cast<double>();
  for (auto point : points.rowwise()) {
    const bool roof = std::abs(std::abs(point(0)) - 0.5) < 0.25 && point(1) > 0.3;
    const bool thicket = point(1) < -0.6;
    point << 14 * point(0), 14 * point(1), roof ? 6 : thicket ? 5 + 5 * point(2) : 0;
  }
  return points;
}

struct Job {
  Ints label(Context& context) const {
    const std::vector<int32_t> codes = model.segment(context, view(points), {.tile_size = 25});
    return Eigen::Map<const Ints>(codes.data(), std::ssize(codes), 1);
  }

  /// The labels of one GPU, and in `launches` what they took.
  Ints label_undisturbed() {
    Context context("opencl:0");
    Ints labels = label(context);
    REQUIRE(labels.minCoeff() < labels.maxCoeff());
    launches = gpus[0].launches;
    return labels;
  }

  /// Once the GPU has made this many more launches, its `call` fails for good.
  static void fail_after(MockGpu& gpu, int more, std::string_view call, cl_int status) {
    gpu.fault = [&gpu, last = gpu.launches + more, call, status](std::string_view name) {
      return name == call && gpu.launches >= last ? status : CL_SUCCESS;
    };
  }

  std::array<MockGpu, 2>& gpus = mock_gpus();
  Model model = Model::load(source_file("models/airborne.safetensors"));
  Doubles points = make_town();
  int launches = 0;
  Ints expected = label_undisturbed();
  Warnings warnings;
};

}  // namespace

TEST_CASE_METHOD(Job, "jobs: all shares the tiles between two GPUs") {
  Context context = warnings.open("all");
  const int before[] = {gpus[0].launches, gpus[1].launches};
  // Neither can take every tile, because the first to start waits for the other.
  std::atomic<bool> started[2] = {};
  for (const int gpu : {0, 1}) {
    gpus[gpu].fault = [&, gpu](std::string_view /*call*/) {
      started[gpu] = true;
      started[gpu].notify_all();
      started[1 - gpu].wait(false);
      return CL_SUCCESS;
    };
  }
  REQUIRE(context.labelling_devices().size() == 2);
  check_equal(label(context), expected);
  for (MockGpu& gpu : gpus) gpu.fault = nullptr;
  CHECK(gpus[0].launches > before[0]);
  CHECK(gpus[1].launches > before[1]);
  CHECK(gpus[0].launches - before[0] + gpus[1].launches - before[1] < 1.5 * launches);
  CHECK(warnings.text.empty());
}

TEST_CASE_METHOD(Job, "jobs: auto finishes on the next GPU when one is lost or full") {
  for (const auto& [call, status, problem] :
       {std::tuple{"clFinish", CL_INVALID_COMMAND_QUEUE, "lost or reset"},
        {"clEnqueueNDRangeKernel", CL_MEM_OBJECT_ALLOCATION_FAILURE, "out of memory"}}) {
    gpus[0].fault = nullptr;
    warnings = {};
    Context context = warnings.open("auto");
    fail_after(gpus[0], launches / 2, call, status);
    check_equal(label(context), expected);
    warnings.check_mention({"opencl:0 failed", "goes on with opencl:1", problem});
  }
}

TEST_CASE_METHOD(Job, "jobs: auto finishes on the CPU when every GPU is lost") {
  Context context = warnings.open("auto");
  fail_after(gpus[0], launches / 2, "clEnqueueNDRangeKernel", CL_OUT_OF_RESOURCES);
  fail_after(gpus[1], 0, "clEnqueueNDRangeKernel", CL_OUT_OF_RESOURCES);
  CHECK((label(context).array() == expected.array()).cast<double>().mean() >= 0.999);
  warnings.check_mention({"passing over opencl:1", "goes on with cpu"});
}

TEST_CASE_METHOD(Job, "jobs: the loss of a device that was named is an error") {
  Context context("opencl:0");
  fail_after(gpus[0], launches / 2, "clFinish", CL_INVALID_COMMAND_QUEUE);
  check_error(ErrorCode::device_failure, {"lost or reset", "another device"}, [&] { label(context); });
}

}  // namespace kpconv::test
