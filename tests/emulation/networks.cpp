// Whole networks with the tensor cores' rounding.

#include <iostream>

#include "emulation/emulated_runtime.hpp"
#include "operators/matrices.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

using emulation::EmulatedGpu;

void check_folder(const std::filesystem::path& folder) {
  const Example example(folder / "forward.safetensors");
  const Lengths limits = example.lengths("neighbor_limits");
  const Model model = Model::load(folder, {.neighbor_limits = {limits.begin(), limits.end()}});
  EmulatedGpu card(Precision::standard);
  const Floats found = as_eigen(model.forward(card.context, view(example.floats("points")),
                                              view(example.floats("features")), example.lengths("lengths")));
  const Floats expected = example.floats("out_logits");
  check_close(found, expected);
  CHECK(card.warnings.empty());
  CHECK(card.launches["tf32x3_convolve_16"] > 1);
  std::cout << folder << ": the largest error is "
            << (found - expected).cwiseAbs().maxCoeff() / expected.cwiseAbs().maxCoeff()
            << " of the largest logit\n";
}

}  // namespace

TEST_CASE("the default precision meets the worked examples") {
  for (const std::string name : {"rigid", "closest", "gaussian_no_norm_legacy", "classifier"}) {
    check_folder(golden_file("networks/" + name));
  }
  check_folder(shared_file("models/als_small"));
}

TEST_CASE("the fast precision changes under 0.1% of a scan's labels") {
  if (KPCONV_HAS_LAZ == 0) skip("this build has no LAZ");
  Context cpu("cpu");
  const Cloud cloud = Cloud::read(cpu, shared_file("data/als/validation/ign_buildings.laz"));
  const Model model = Model::load(source_file("models/airborne.safetensors"));
  EmulatedGpu card(Precision::fast);
  const std::vector<int32_t> expected = model.segment(cpu, cloud);
  const std::vector<int32_t> found = model.segment(card.context, cloud);
  REQUIRE(found.size() == expected.size());
  size_t changed = 0;
  for (size_t i = 0; i < found.size(); ++i) changed += found[i] != expected[i] ? 1 : 0;
  CHECK(1000 * changed < found.size());
  CHECK(card.warnings.empty());
  CHECK(card.launches["tf32_convolve_64"] > 1);
  std::cout << changed << " of " << found.size() << " labels differ from the CPU's\n";
}

}  // namespace kpconv::test
