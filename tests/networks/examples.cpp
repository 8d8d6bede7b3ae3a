#include "net/pyramid.hpp"
#include "operators/devices.hpp"
#include "operators/matrices.hpp"
#include "ops/arguments.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

void check_level_sizes(Context& context, const Model& model, const Example& example) {
  std::vector<double> cells{model.info().cell};
  while (std::ssize(cells) < model.info().levels) cells.push_back(2 * cells.back());
  Backend& backend = context.state().backend();
  const auto points = upload(backend, view(example.floats("points")));
  std::vector<int64_t> starts;
  Pyramid pyramid;
  pyramid.build(backend, cells,
                {points, cloud_starts(example.lengths("lengths"), points.rows(), "lengths", starts)});
  Lengths sizes;
  for (int level = 0; level < model.info().levels; ++level) sizes.push_back(pyramid.level(level).points.rows);
  CHECK(sizes == example.lengths("out_level_sizes"));
}

void check_example(const Model& model, const Example& example) {
  on_every_device([&](Context& context) {
    check_level_sizes(context, model, example);
    check_close(as_eigen(model.forward(context, view(example.floats("points")),
                                       view(example.floats("features")), example.lengths("lengths"))),
                example.floats("out_logits"));
  });
}

void check_folder(const std::string& folder) {
  const Example example(shared_file(folder + "/forward.safetensors"));
  const Lengths limits = example.lengths("neighbor_limits");
  check_example(Model::load(shared_file(folder), {.neighbor_limits = {limits.begin(), limits.end()}}),
                example);
}

}  // namespace

TEST_CASE("example: rigid") { check_folder("golden/networks/rigid"); }
TEST_CASE("example: closest", "[large]") { check_folder("golden/networks/closest"); }
TEST_CASE("example: gaussian_no_norm_legacy", "[large]") {
  check_folder("golden/networks/gaussian_no_norm_legacy");
}
TEST_CASE("example: classifier", "[large]") { check_folder("golden/networks/classifier"); }
TEST_CASE("example: als_small", "[large]") { check_folder("models/als_small"); }

TEST_CASE("example: the bundled model", "[large]") {
  check_example(Model::load(source_file("models/als_small.safetensors")),
                Example(shared_file("models/als_small/forward.safetensors")));
}

}  // namespace kpconv::test
