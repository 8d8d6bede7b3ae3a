#include <algorithm>
#include <cstring>
#include <numeric>
#include <set>

#include "operators/devices.hpp"
#include "operators/matrices.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

using Codes = std::vector<int32_t>;

Model bundled_model() { return Model::load(source_file("models/airborne.safetensors")); }

/// A network with no steps round it.
Model plain_model(const InputFeature& feature = {"1"}) {
  return Model::load(shared_file("models/als_small"),
                     {.neighbor_limits = {25, 37, 47, 44, 33}, .features = {feature}});
}

Doubles read_points(Context& context, const std::string& name) {
  const Cloud cloud = Cloud::read(context, shared_file(name));
  return as_eigen(context.to_host(cloud.points()));
}

/// The share of the first list's codes that the second has too.
double agreement(const Codes& a, const Codes& b) {
  REQUIRE(b.size() >= a.size());
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus(), std::equal_to()) / std::ssize(a);
}

/// Flat ground with a roof on it, in map coordinates, across the corner of four tiles.
Doubles yard(int64_t count) {
  Doubles points = random_floats(count, 3, 20, 1).cast<double>();
  for (auto point : points.rowwise()) {
    point.z() = point.z() / 400 + (point.head(2).cwiseAbs().maxCoeff() < 6 ? 7 - std::abs(point.x()) / 2 : 0);
    point += Eigen::RowVector3d(425984, 4259840, 200);
  }
  return points;
}

Cloud cloud_from(Context& context, const std::string& properties, const std::string& rows, int count) {
  const TemporaryFolder folder;
  write_file(folder / "cloud.ply", "ply\nformat ascii 1.0\nelement vertex " + std::to_string(count) +
                                       "\nproperty float x\nproperty float y\nproperty float z\n" +
                                       properties + "end_header\n" + rows);
  return Cloud::read(context, folder / "cloud.ply");
}

}  // namespace

TEST_CASE("segment: tiles give the labels of a single pass over the village") {
  Context context("cpu");
  const Doubles points = read_points(context, "data/als/train/ign_village.laz");
  const Model model = plain_model();
  const Codes untiled = model.segment(context, view(points), {.tile_size = INFINITY});
  CHECK(std::set(untiled.begin(), untiled.end()) == std::set{0, 1, 2});
  for (const double tile_size : {0.0, 51.2, 70.0}) {
    CAPTURE(tile_size);
    CHECK(agreement(untiled, model.segment(context, view(points), {tile_size})) >= 0.999);
  }
}

TEST_CASE("segment: a tile with too many cells is split") {
  Doubles points = random_floats(1300000, 3, 200, 1).cast<double>().array() + 204.8;
  points.col(2) *= 0.02;
  int reports = 0;
  Context context(
      ContextOptions{.device = "cpu", .on_progress = [&](int64_t, int64_t) { return ++reports > 0; }});
  const Model model = plain_model();
  const Codes split = model.segment(context, view(points));
  CHECK(reports == 1 + 4);
  CHECK(split == model.segment(context, view(points), {.tile_size = 204.8}));
}

TEST_CASE("segment: finds a roof on every device and thread count") {
  const Doubles points = yard(12000);
  Codes truth;
  for (const auto& point : points.rowwise()) truth.push_back(point.z() > 201 ? 6 : 2);
  const Model model = bundled_model();
  Codes first;
  on_several_thread_counts([&](Context& context) {
    if (first.empty()) first = model.segment(context, view(points));
    CHECK(model.segment(context, view(points)) == first);
  });
  CHECK(agreement(truth, first) > 0.98);
  on_every_device(
      [&](Context& context) { CHECK(agreement(first, model.segment(context, view(points))) >= 0.999); });
}

TEST_CASE("segment: height and strays do not change the labels") {
  Context context("cpu");
  const Doubles points = read_points(context, "data/als/validation/ign_buildings.laz");
  const Model model = bundled_model();
  const Codes usual = model.segment(context, view(points));

  const Doubles higher = points.rowwise() + Eigen::RowVector3d(0, 0, 1536);
  CHECK(agreement(usual, model.segment(context, view(higher))) >= 0.999);

  Doubles with_strays(points.rows() + 4, 3);
  with_strays << points, points.row(0) + Eigen::RowVector3d(0, 0, 1300), 0, 0, 0, NAN, 0, 0, 1e300, -1e300, 0;
  const Codes found = model.segment(context, view(with_strays));
  CHECK(agreement(usual, found) >= 0.9999);
  CHECK(found[points.rows()] == 18);
  CHECK(found[points.rows() + 1] >= 1);
  CHECK(found[points.rows() + 2] == -1);
}

TEST_CASE("segment: spheres give a real scan much the same labels as tiles") {
  Context context("cpu");
  const Doubles points = read_points(context, "data/als/validation/ign_buildings.laz");
  // This model was trained on spheres. The feature is the constant 1, under a name that calls for them.
  const double share = agreement(plain_model().segment(context, view(points)),
                                 plain_model({"sphere_x", 0, 1}).segment(context, view(points)));
  CHECK(share > 0.99);
  CHECK(share < 1);
}

TEST_CASE("segment: a patch and 1000 lone points all get labels") {
  Doubles points = Doubles::Zero(1100, 3);
  for (int i = 0; i < 100; ++i) points.row(i).head(2) << i % 10, std::floor(i / 10.0);
  for (int i = 0; i < 1000; ++i)
    points.row(100 + i).head(2) << 100 * (1 + i % 40), -100 * std::floor(i / 40.0);
  Context context("cpu");
  const Codes codes = bundled_model().segment(context, view(points));
  CHECK(std::ranges::count_if(codes, [](int32_t code) { return code >= 1; }) == 1100);
  CHECK(bundled_model().segment(context, view(Doubles(0, 3))).empty());
}

TEST_CASE("segment: a file in feet is labelled in metres") {
  Context context("cpu");
  const Cloud cloud = Cloud::read(context, shared_file("data/formats/las14_pf7_compound_crs.las"));
  Doubles metres = as_eigen(context.to_host(cloud.points()));
  const Codes unconverted = plain_model().segment(context, view(metres));
  metres.col(2) *= 1200.0 / 3937;
  const Codes found = plain_model().segment(context, cloud);
  CHECK(agreement(found, plain_model().segment(context, view(metres))) >= 0.98);
  CHECK(agreement(found, unconverted) < 0.98);
}

TEST_CASE("segment: features come from the named field with its scaling") {
  Context context("cpu");
  const Doubles points =
      random_floats(3000, 3, 8, 1).cast<double>() * Eigen::Vector3d(1, 1, 0.1).asDiagonal();
  std::string rows;
  for (const auto& p : points.rowwise()) {
    rows += std::to_string(p.x()) + " " + std::to_string(p.y()) + " " + std::to_string(p.z()) + " 51 30\n";
  }
  const Cloud cloud = cloud_from(context, "property uchar red\nproperty short intensity\n", rows, 3000);
  const auto with = [&](const InputFeature& feature) { return plain_model(feature).segment(context, cloud); };
  const Codes usual = with({"1"});
  CHECK(with({"red", 5}) == usual);
  CHECK(with({"intensity", 0.1, -2}) == usual);
  CHECK(with({"red"}) != usual);
}

TEST_CASE("segment: a model that does not fit is refused before any work") {
  Context context(ContextOptions{.device = "cpu", .on_progress = [](int64_t, int64_t) {
                                   FAIL_CHECK("work began");
                                   return true;
                                 }});
  const Model needs_color = plain_model({"red"});
  check_error(ErrorCode::model_mismatch, {"'red'"}, [&] { needs_color.segment(context, view(yard(10))); });
  check_error(ErrorCode::model_mismatch, {"'red'", "intensity"}, [&] {
    needs_color.segment(context, cloud_from(context, "property float intensity\n", "0 0 0 1\n", 1));
  });
  check_error(ErrorCode::model_mismatch, {"'red'", "row 1"}, [&] {
    needs_color.segment(context, cloud_from(context, "property float red\n", "0 0 0 1\n1 0 0 nan\n", 2));
  });
  check_error(ErrorCode::model_mismatch, {"degrees", "project"}, [&] {
    bundled_model().segment(context, Cloud::read(context, shared_file("data/formats/las12_pf0_degrees.las")));
  });
  check_error(ErrorCode::model_mismatch, {"classifies"},
              [&] { Model::load(golden_file("networks/classifier")).segment(context, view(yard(10))); });
}

TEST_CASE("segment: warns once of absolute height and of estimated limits") {
  std::vector<std::string> warnings;
  Context context(ContextOptions{.device = "cpu",
                                 .on_warning = [&](const std::string& text) { warnings.push_back(text); }});
  const Doubles points = yard(5000);
  plain_model({"z"}).segment(context, view(points));
  REQUIRE(warnings.size() == 1);
  CHECK(warnings[0].find("absolute height") != std::string::npos);

  const Model unknown = Model::load(shared_file("models/als_small"));
  const Codes estimated = unknown.segment(context, view(points));
  REQUIRE(warnings.size() == 2);
  CHECK(warnings[1].find("neighbour limits") != std::string::npos);
  CHECK(unknown.calibrate(context, Cloud(view(points))).segment(context, view(points)) == estimated);
  CHECK(warnings.size() == 2);
}

TEST_CASE("segment: reports progress and can be cancelled") {
  std::vector<int64_t> reports;
  size_t max_reports = 100;
  Context context(ContextOptions{.device = "cpu", .on_progress = [&](int64_t done, int64_t total) {
                                   CHECK(total == 5000);
                                   reports.push_back(done);
                                   return reports.size() < max_reports;
                                 }});
  const Model model = bundled_model();
  model.segment(context, view(yard(5000)));
  CHECK(reports.size() == 1 + 4);
  CHECK(std::ranges::is_sorted(reports));
  CHECK(reports.back() == 5000);
  reports.clear();
  max_reports = 2;
  check_error(ErrorCode::cancelled, {"cancelled"}, [&] { model.segment(context, view(yard(5000))); });
  CHECK(reports.size() == 2);
}

}  // namespace kpconv::test
