#include "net/run/pyramid.hpp"
#include "networks/worked_network.hpp"
#include "operators/devices.hpp"
#include "ops/arguments.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

void check_level_sizes(Context& context, const WorkedNetwork& worked, const Model& model) {
  Backend& backend = state_of(context).backend();
  const auto points = upload(backend, view(worked.points));
  std::vector<int64_t> starts;
  Pyramid pyramid;
  pyramid.build(backend, network_of(model)->cells,
                {points, cloud_starts(worked.lengths, points.rows(), "lengths", starts)});
  Lengths sizes;
  for (int level = 0; level < model.info().levels; ++level) sizes.push_back(pyramid.level(level).points.rows);
  CHECK(sizes == worked.example.lengths("out_level_sizes"));
}

void check_logits(const WorkedNetwork& worked, const Model& model) {
  on_every_device([&](Context& context) {
    check_level_sizes(context, worked, model);
    check_close(as_eigen(model.forward(context, view(worked.points), view(worked.features), worked.lengths)),
                worked.example.floats("out_logits"));
  });
}

void check_folder(const std::filesystem::path& folder) {
  const WorkedNetwork worked(folder);
  check_logits(worked, worked.model);
}

/// The rows of `output` in the order of `positions`, each looked for in its own cloud.
Floats rows_at(const LayerOutput& output, const Floats& positions) {
  const auto points = as_eigen(output.points);
  REQUIRE(points.rows() == positions.rows());
  Floats rows(points.rows(), output.features.cols());
  int64_t first = 0;
  float farthest = 0;
  for (const int64_t length : output.lengths) {
    for (int64_t row = first; row < first + length; ++row) {
      Eigen::Index nearest = 0;
      const Floats gaps = points.middleRows(first, length).rowwise() - positions.row(row);
      farthest = std::max(farthest, gaps.rowwise().norm().minCoeff(&nearest));
      rows.row(row) = as_eigen(output.features).row(first + nearest);
    }
    first += length;
  }
  REQUIRE(first == points.rows());
  CHECK(farthest < 1e-5);
  return rows;
}

}  // namespace

TEST_CASE("example: rigid") { check_folder(golden_file("networks/rigid")); }
TEST_CASE("example: closest", "[large]") { check_folder(golden_file("networks/closest")); }
TEST_CASE("example: gaussian_no_norm_legacy", "[large]") {
  check_folder(golden_file("networks/gaussian_no_norm_legacy"));
}
TEST_CASE("example: classifier", "[large]") { check_folder(golden_file("networks/classifier")); }
TEST_CASE("example: deformable_modulated", "[large]") {
  check_folder(golden_file("networks/deformable_modulated"));
}
TEST_CASE("example: mixed", "[large]") { check_folder(golden_file("networks/mixed")); }
TEST_CASE("example: kpconvd", "[large]") { check_folder(golden_file("networks/kpconvd")); }
TEST_CASE("example: kpconvx", "[large]") { check_folder(golden_file("networks/kpconvx")); }
TEST_CASE("example: open3d", "[large]") { check_folder(golden_file("networks/open3d")); }
TEST_CASE("example: open3d_reduced", "[large]") { check_folder(golden_file("networks/open3d_reduced")); }
TEST_CASE("example: als_small", "[large]") { check_folder(shared_file("models/als_small")); }

TEST_CASE("example: als_small, saved and loaded", "[large]") {
  const WorkedNetwork worked(shared_file("models/als_small"));
  const TemporaryFolder folder;
  worked.model.save(folder / "model");
  check_logits(worked, Model::load(folder / "model"));
}

TEST_CASE("example: geotransformer_backbone", "[large]") {
  const WorkedNetwork worked(golden_file("networks/geotransformer_backbone"));
  CHECK(worked.model.info().outputs == std::vector<std::string>{"decoder2", "decoder3", "encoder4_3"});
  on_every_device([&](Context& context) {
    const std::vector<LayerOutput> outputs = worked.compute(context, worked.model);
    REQUIRE(outputs.size() == 3);
    for (int level = 1; level <= 3; ++level) {
      CAPTURE(level);
      check_close(rows_at(outputs[level - 1], worked.example.floats("out_points_" + std::to_string(level))),
                  worked.example.floats("out_features_" + std::to_string(level)));
    }
  });
}

}  // namespace kpconv::test
