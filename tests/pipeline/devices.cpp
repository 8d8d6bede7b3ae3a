#include <cstdlib>
#include <thread>

#include "core/context_state.hpp"
#include "operators/matrices.hpp"
#include "pipeline/sign_model.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

/// The names of two devices of one back end: real GPUs where there are two, else two of PoCL's.
std::pair<std::string, std::string> two_devices() {
  setenv("POCL_DEVICES", "pthread pthread", 1);
  const DeviceInfo* previous = nullptr;
  const std::vector<DeviceInfo> all = devices();
  for (const DeviceInfo& device : all) {
    if (!device.usable) continue;
    if (previous != nullptr && previous->name == device.name && previous->id[0] == device.id[0]) {
      return {previous->id, device.id};
    }
    previous = &device;
  }
  skip_without_opencl("there are no two devices of one kind");
}

Doubles rough_ground() {
  return random_floats(12000, 3, 30, 1).cast<double>() * Eigen::Vector3d(1, 1, 0.05).asDiagonal();
}

constexpr SegmentOptions small_tiles{.tile_size = 19.2};

}  // namespace

TEST_CASE("devices: two share the tiles and give the labels of one") {
  const auto [first, second] = two_devices();
  const Model model = Model::load(source_file("models/airborne.safetensors"));
  const Doubles points = rough_ground();
  Context alone(first);
  const std::vector<int32_t> expected = model.segment(alone, view(points), small_tiles);

  const std::thread::id caller = std::this_thread::get_id();
  bool on_caller = true;
  int64_t last_report = 0;
  Context both(ContextOptions{.device = first + "," + second, .on_progress = [&](int64_t done, int64_t) {
                                on_caller &= std::this_thread::get_id() == caller;
                                last_report = done;
                                return true;
                              }});
  REQUIRE(both.labelling_devices().size() == 2);
  CHECK(both.labelling_devices()[1].id == second);
  CHECK(model.segment(both, view(points), small_tiles) == expected);
  CHECK(on_caller);
  CHECK(last_report == points.rows());
  // A device prepares a model only when it gets a tile.
  CHECK(state_of(both).prepared.size() == 1);
  CHECK(state_of(state_of(both).partners[0]).prepared.size() == 1);
}

TEST_CASE("devices: two share the spheres and give the labels of one") {
  const auto [first, second] = two_devices();
  const Model model = sign_model("z", true);
  const Doubles points = rough_ground();
  Context alone(first);
  Context both(first + "," + second);
  CHECK(model.segment(both, view(points)) == model.segment(alone, view(points)));
  CHECK(state_of(state_of(both).partners[0]).prepared.size() == 1);
}

TEST_CASE("devices: cancelling stops them all") {
  const auto [first, second] = two_devices();
  Context both(ContextOptions{.device = first + "," + second,
                              .on_progress = [](int64_t done, int64_t) { return done == 0; }});
  check_error(ErrorCode::cancelled, {"cancelled"}, [&] {
    Model::load(source_file("models/airborne.safetensors")).segment(both, view(rough_ground()), small_tiles);
  });
}

TEST_CASE("devices: a list is checked") {
  const auto [first, second] = two_devices();
  CHECK(Context("all").labelling_devices().size() >= (Context().device().gpu ? 1 : 2));
  check_error(ErrorCode::invalid_argument, {"twice"}, [name = first] { Context(name + ",cpu," + name); });
  check_error(ErrorCode::invalid_argument, {"''"}, [] { Context("cpu,"); });
  check_error(ErrorCode::device_unavailable, {"cuda:99"}, [] { Context("cpu,cuda:99"); });
  check_error(ErrorCode::invalid_argument, {"stream"},
              [] { Context(ContextOptions{.device = "cuda:0,cuda:1", .cuda_stream = nullptr}); });
}

}  // namespace kpconv::test
