// Labelling scan after scan.

#include "networks/scans.hpp"

#include "../../examples/robot_scans.hpp"
#include "net/graph/network.hpp"
#include "networks/allocations.hpp"
#include "operators/devices.hpp"

namespace kpconv::test {

TEST_CASE("scans: each point gets its cell's label wherever the arrays are") {
  const Model model = scan_model(golden_file(GENERATE("networks/rigid", "networks/closest")));
  on_every_backend([&](Context& context) {
    ScanLabeller labeller(context, model, {600, scan_columns});
    for (const int64_t count : {600, 1, 0, 333}) {
      CAPTURE(count);
      const Floats scan = random_scan(model, count, count);
      Ints labels = Ints::Constant(count, 2, 99);
      labeller.label(context, scan_view(scan), {labels.data(), count, 1, 2});
      check_scan_labels(model, scan, {labels.data(), count, 1, 2});
      CHECK((labels.col(1).array() == 99).all());

      const auto placed = context.to_device(view(scan));
      auto on_device = context.allocate<int32_t>(count, 1);
      labeller.label(context, {placed.data(), count, 5, scan_stride, placed.memory()}, on_device);
      labeller.check(context);
      check_equal(as_eigen(context.to_host(on_device.view())), Ints(labels.col(0)));
    }
  });
}

TEST_CASE("scans: a warm pass allocates nothing on the host") {
  const Model model = scan_model(golden_file("networks/rigid"));
  Context context(ContextOptions{.device = "cpu", .threads = 1});
  ScanLabeller labeller(context, model, {2000, scan_columns});
  const Floats large = random_scan(model, 2000, 1);
  const Floats smaller = random_scan(model, 1500, 2);
  Array<int32_t> labels(2000, 1);
  for (int pass = 0; pass < 2; ++pass) labeller.label(context, scan_view(large), labels);
  const int64_t before = allocation_count();
  labeller.label(context, scan_view(smaller), {labels.data(), 1500, 1});
  labeller.label(context, scan_view(large), labels);
  const int64_t after = allocation_count();
  CHECK(after == before);
}

TEST_CASE("scans: the example's PointCloud2 is labelled where it lies, with no allocation") {
  const Model model = scan_model(golden_file("networks/rigid"));
  // Ouster's and Velodyne's steps, and padded rows.
  const uint32_t step = GENERATE(48, 22, 32);
  const uint32_t padding = step == 32 ? 12 : 0;
  const Floats scan = random_scan(model, 600, 1);
  robot::PointCloud2 message{.height = 3,
                             .width = 200,
                             .fields = {{"x", 0}, {"y", 4}, {"z", 8}, {"intensity", 16}, {"ring", 20, 4}},
                             .point_step = step,
                             .row_step = 200 * step + padding};
  message.data.resize(size_t{3} * message.row_step);
  for (int64_t i = 0; i < 600; ++i)
    std::memcpy(&message.data[i / 200 * message.row_step + i % 200 * step], &scan(i, 0), 20);
  REQUIRE(robot::columns_of(message) == scan_columns);
  Context context(ContextOptions{.device = "cpu", .threads = 1});
  ScanLabeller labeller(context, model, {600, robot::columns_of(message)});
  std::vector<float> spare(3000);
  Array<int32_t> labels(600, 1);
  for (int pass = 0; pass < 2; ++pass) labeller.label(context, robot::view_of(message, 5, spare), labels);
  const int64_t before = allocation_count();
  const View<const float> rows = robot::view_of(message, 5, spare);
  labeller.label(context, rows, labels);
  const int64_t after = allocation_count();
  CHECK(after == before);
  CHECK((static_cast<const void*>(rows.data) == message.data.data()) == (step == 48));
  check_scan_labels(model, scan, labels);
  message.data.pop_back();
  CHECK_THROWS_WITH(robot::view_of(message, 5, spare), Catch::Contains("shorter"));
}

TEST_CASE("scans: too many points are an error and the next scan is right") {
  const Model model = scan_model(golden_file("networks/rigid"));
  const Floats scan = random_scan(model, 400, 1);
  const Floats few = random_scan(model, 5, 2);
  on_every_backend([&](Context& context) {
    Ints labels = Ints::Constant(400, 1, 99);
    const View<int32_t> out(labels.data(), 400, 1);
    check_error(ErrorCode::invalid_argument, {"400 points", "max_points is 399"}, [&] {
      ScanLabeller(context, model, {399, scan_columns}).label(context, scan_view(scan), out);
    });
    for (int level = 0; level < model.info().levels; ++level) {
      Lengths room(model.info().levels, 400);
      room[level] = 5;
      ScanLabeller labeller(context, model, {400, scan_columns, room});
      check_error(ErrorCode::invalid_argument, {"level_points"},
                  [&] { labeller.label(context, scan_view(scan), out); });
      CHECK((labels.array() == 99).all());
      Array<int32_t> next(5, 1);
      labeller.label(context, scan_view(few), next);
      check_scan_labels(model, few, next);
    }
  });
}

TEST_CASE("scans: what does not fit is refused by name") {
  Context context("cpu");
  const Model model = scan_model(golden_file("networks/rigid"));
  const auto prepare = [&](const Model& given, const ScanOptions& options) {
    return [&, options] { ScanLabeller(context, given, options); };
  };
  check_error(ErrorCode::invalid_argument, {"max_points"}, prepare(model, {}));
  check_error(ErrorCode::invalid_argument, {"begin with x, y and z"},
              prepare(model, {9, {"intensity", "x", "y", "z"}}));
  check_error(ErrorCode::invalid_argument, {"two columns", "'z'"}, prepare(model, {9, {"x", "y", "z", "z"}}));
  check_error(ErrorCode::model_mismatch, {"reads 'intensity'"}, prepare(model, {9, {"x", "y", "z", "ring"}}));
  check_error(ErrorCode::invalid_argument, {"1 numbers", "levels"}, prepare(model, {9, {}, {9}}));
  check_error(ErrorCode::model_mismatch, {"only segment"},
              prepare(Model::load(source_file("models/airborne.safetensors")), {9}));
  check_error(ErrorCode::model_mismatch, {"neighbour limits"},
              prepare(Model::load(golden_file("networks/rigid")), {9}));
  check_error(ErrorCode::model_mismatch, {"does not label"},
              prepare(Model::load(golden_file("networks/classifier")), {9}));

  ScanLabeller labeller(context, model, {200});
  Floats scan = random_floats(200, 4, 1, 1);
  Array<int32_t> labels(200, 1);
  Context other("cpu");
  check_error(ErrorCode::invalid_argument, {"another context"},
              [&] { labeller.label(other, view(scan), labels); });
  check_error(ErrorCode::invalid_argument, {"the scan"}, [&] {
    labeller.label(context, {scan.data(), 200, 3}, labels);
  });
  scan.col(3).setConstant(1.6e38F);
  check_error(ErrorCode::model_mismatch, {"not finite"},
              [&] { labeller.label(context, view(scan), labels); });
}

TEST_CASE("scans: a field on another scale than in training is refused unless forced") {
  Network network = *network_of(scan_model(golden_file("networks/rigid")));
  network.info.features[0].range = {0, 1};
  const Model model = make_model(std::make_shared<const Network>(network));
  Floats scan = random_floats(200, 4, 1, 1);
  scan.col(3) = 255 * scan.col(3).cwiseAbs();
  Context context("cpu");
  Array<int32_t> labels(200, 1);
  check_error(ErrorCode::model_mismatch, {"'intensity'", "trained on 0 to 1", "force"},
              [&] { ScanLabeller(context, model, {200}).label(context, view(scan), labels); });
  ScanLabeller(context, model, {.max_points = 200, .force = true}).label(context, view(scan), labels);
  CHECK(labels(0) >= 10);
}

TEST_CASE("precision: a device without half says so and gives the right labels") {
  std::vector<std::string> warnings;
  Context half(ContextOptions{.device = "cpu",
                              .precision = Precision::half,
                              .on_warning = [&](const std::string& text) { warnings.push_back(text); }});
  REQUIRE(warnings.size() == 1);
  CHECK(warnings[0].starts_with("cpu has no kernels for the precision 'half', so it runs 'fast'"));
  const Model model = scan_model(golden_file("networks/rigid"));
  const Floats scan = random_scan(model, 300, 1);
  Array<int32_t> labels(300, 1);
  ScanLabeller(half, model, {300, scan_columns}).label(half, scan_view(scan), labels);
  check_scan_labels(model, scan, labels, 0);
}

}  // namespace kpconv::test
