// Whole networks on CUDA's own kernels.

#include <iostream>

#include "emulation/emulated_runtime.hpp"
#include "networks/scans.hpp"
#include "train/learner.hpp"

namespace kpconv::test {
namespace {

using emulation::EmulatedGpu;

/// As a share of the largest logit.
float worked_error(Context& context, const std::filesystem::path& folder) {
  const Example example(folder / "forward.safetensors");
  const Lengths limits = example.lengths("neighbor_limits");
  const Model model = Model::load(folder, {.neighbor_limits = {limits.begin(), limits.end()}});
  const Floats found = as_eigen(model.forward(context, view(example.floats("points")),
                                              view(example.floats("features")), example.lengths("lengths")));
  REQUIRE(found.allFinite());
  const Floats expected = example.floats("out_logits");
  const float error = (found - expected).cwiseAbs().maxCoeff() / expected.cwiseAbs().maxCoeff();
  std::cout << folder.filename() << ": the largest error is " << error << " of the largest logit\n";
  return error;
}

}  // namespace

TEST_CASE("typed: the default precision meets the worked examples") {
  EmulatedGpu card;
  for (const std::string name : {"rigid", "gaussian_no_norm_legacy", "classifier", "deformable_modulated"})
    CHECK(worked_error(card.context, golden_file("networks/" + name)) < 1e-4);
  card.launches.clear();
  CHECK(worked_error(card.context, shared_file("models/als_small")) < 1e-4);
  CHECK(card.warnings.empty());
  CHECK(card.launches["typed_convolve"] > 10);
}

TEST_CASE("typed: half is close to the worked examples where only some layers have typed kernels") {
  EmulatedGpu card(ContextOptions{.precision = Precision::half});
  for (const std::string name : {"rigid", "closest", "classifier", "deformable_modulated"}) {
    const float error = worked_error(card.context, golden_file("networks/" + name));
    CHECK(error > 1e-5);
    CHECK(error < 5e-3);
  }
  CHECK(card.warnings.empty());
}

TEST_CASE("typed: half changes under 0.1% of a scan's labels") {
  if (KPCONV_HAS_LAZ == 0) skip("this build has no LAZ");
  Context cpu("cpu");
  const Cloud cloud = Cloud::read(cpu, shared_file("data/als/validation/ign_buildings.laz"));
  const Model model = Model::load(source_file("models/airborne.safetensors"));
  EmulatedGpu card(ContextOptions{.precision = Precision::half});
  const std::vector<int32_t> expected = model.segment(cpu, cloud);
  const std::vector<int32_t> found = model.segment(card.context, cloud);
  REQUIRE(found.size() == expected.size());
  size_t changed = 0;
  for (size_t i = 0; i < found.size(); ++i) changed += found[i] != expected[i] ? 1 : 0;
  CHECK(1000 * changed < found.size());
  CHECK(card.warnings.empty());
  std::cout << changed << " of " << found.size() << " labels differ from the CPU's\n";
}

TEST_CASE("typed: a pass that overflows float16 runs again in float32 or fails") {
  const Model model = scan_model(golden_file("networks/rigid"), 1e7);
  const Floats scan = random_scan(model, 200, 1);
  const Floats points = scan.bottomRows(150).leftCols(3);
  const Floats features = random_floats(150, std::ssize(model.info().features), 1e7F, 2);
  EmulatedGpu card(ContextOptions{.precision = Precision::half});
  Context cpu("cpu");
  for (int pass = 0; pass < 2; ++pass) {
    check_close(as_eigen(model.forward(card.context, view(points), view(features))),
                Floats(as_eigen(model.forward(cpu, view(points), view(features)))));
  }
  REQUIRE(card.warnings.size() == 1);
  CHECK(card.warnings[0].find("does not fit float16") != std::string::npos);

  ScanLabeller labeller(card.context, model, {200, scan_columns});
  auto labels = card.context.allocate<int32_t>(200, 1);
  labeller.label(card.context, scan_view(scan), labels);
  check_error(ErrorCode::model_mismatch, {"float16", "'standard'"}, [&] { labeller.check(card.context); });
  CHECK((as_eigen(card.context.to_host(labels.view())).array() == -1).all());
}

TEST_CASE("typed: a training step waits for nothing and has the CPU's loss") {
  const Model model = scan_model(golden_file("networks/rigid"));
  const Network& network = *network_of(model);
  const Floats points = random_scan(model, 300, 1).bottomRows(250).leftCols(3);
  const Floats features = random_floats(250, std::ssize(model.info().features), 1, 2);
  const std::vector<std::vector<int32_t>> sets{{0, 1}};
  RawSamples raw;
  raw.points.assign(points.data(), points.data() + points.size());
  raw.features.assign(features.data(), features.data() + features.size());
  raw.starts = {0, 100, 250};
  raw.weights = {1};
  raw.sets = sets;
  // The label after the classes is the set.
  for (int row = 0; row < 250; ++row)
    raw.labels.push_back(row % static_cast<int>(model.info().classes.size() + 1));

  EmulatedGpu card;
  Context cpu("cpu");
  Backend& host = state_of(cpu).backend();
  Backend& device = state_of(card.context).backend();
  Learner on_host(host, network, {});
  Learner on_device(device, network, {});
  for (const int step : {1, 2}) {
    std::vector<Samples> passes;
    REQUIRE(passes.emplace_back(host, raw, model.info()).set_points > 0);
    on_host.step(passes, step, {.rate = 1e-3});
    card.read_backs = card.launches["typed_convolution_gradient"] = 0;
    passes[0].move_to(device, host, network);
    on_device.step(passes, step, {.rate = 1e-3});
    // The first compares kernels.
    if (step == 2) CHECK(card.read_backs == 0);
    CHECK(card.launches["typed_convolution_gradient"] > 0);
    CHECK(std::abs(on_device.loss() / on_host.loss() - 1) < 1e-3);
  }
}

TEST_CASE("typed: a recorded pass gives each scan its own labels") {
  const Precision precision = GENERATE(Precision::standard, Precision::half);
  const Model model = scan_model(golden_file("networks/rigid"));
  EmulatedGpu card(ContextOptions{.precision = precision});
  CHECK_FALSE(ScanLabeller(card.context, scan_model(golden_file("networks/closest")), {9}).is_recorded());
  Lengths room(model.info().levels, 1200);
  room.back() = 150;
  ScanLabeller labeller(card.context, model, {1200, scan_columns, room});
  REQUIRE(labeller.is_recorded());
  for (const int64_t count : {1200, 0, 1, 400}) {
    CAPTURE(count);
    const Floats scan = random_scan(model, count, count);
    Array<int32_t> labels(count, 1);
    labeller.label(card.context, scan_view(scan), labels);
    check_scan_labels(model, scan, labels, precision == Precision::half ? 5e-3F : 1e-4F);

    Floats spread = random_scan(model, 200, 1);
    spread.leftCols(3) *= 1000;
    Array<int32_t> unwritten(200, 1);
    check_error(ErrorCode::invalid_argument, {"level_points"},
                [&] { labeller.label(card.context, scan_view(spread), unwritten); });
  }
}

}  // namespace kpconv::test
