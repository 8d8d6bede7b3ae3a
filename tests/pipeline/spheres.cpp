#include "label/tiles/spheres.hpp"

#include <algorithm>
#include <set>

#include "operators/devices.hpp"
#include "operators/matrices.hpp"
#include "pipeline/sign_model.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

using Codes = std::vector<int32_t>;

/// In map coordinates, on a corner of the cubes.
Doubles on_the_map(const Floats& points) {
  return points.cast<double>().rowwise() + Eigen::RowVector3d(500000, 5000000, 200);
}

Model kpconvx(double test_radius) {
  const ModelOptions options{.features = {{"1"}, {"sphere_x", 9}, {"sphere_y", 9}, {"sphere_z", 9}, {"1"}}};
  auto network =
      std::make_shared<Network>(*network_of(Model::load(golden_file("networks/kpconvx"), options)));
  network->info.test_radius = test_radius;
  return make_model(network);
}

}  // namespace

TEST_CASE("spheres: only a model that needs them gets them") {
  const auto needs = [](const Model& model) { return needs_spheres(*network_of(model)); };
  CHECK(needs(Model::load(golden_file("networks/kpconvx"))));
  CHECK(needs(sign_model("sphere_z", false)));
  CHECK(!needs(sign_model("z", false)));
  CHECK(!needs(Model::load(golden_file("networks/kpconvd"))));
  CHECK(!needs(Model::load(golden_file("networks/mixed"))));
}

TEST_CASE("spheres: each holds the points within the radius, and each point has one owner") {
  const Doubles points = on_the_map(random_floats(40000, 3, 17, 1));
  const Model model = sign_model("1", true);
  const Scan scan(view(points), nullptr, {.features = {{"sphere_x"}, {"sphere_y"}, {"sphere_z"}}});
  const Threads threads(2);
  const Spheres spheres(threads, *network_of(model), {&scan});
  std::vector<int> owners(points.rows());
  const std::vector<Tile> tiles = spheres.tiles(threads);
  CHECK(tiles.size() == 64);
  for (const Tile& tile : tiles) {
    const Doubles own = points(tile.rows, Eigen::all);
    const Eigen::RowVector3d centre = (own.colwise().minCoeff() + own.colwise().maxCoeff()) / 2;
    const TilePoints found = spheres.points_of(threads, tile, 0);
    CHECK(found.points.rows() == ((points.rowwise() - centre).rowwise().norm().array() < 10).count());
    CHECK(as_eigen(found.features).rowwise().norm().maxCoeff() <= 10);
    check_close(as_eigen(found.features).topRows(own.rows()), Doubles(own.rowwise() - centre));
    for (const int32_t row : found.owned_rows) {
      if (row >= 0) ++owners[row];
    }
  }
  CHECK(std::ranges::count(owners, 1) == points.rows());
}

TEST_CASE("spheres: a group norm sees one sphere, not the tile") {
  // Two floors, each with a scratch store a metre above it. One tile would hold both.
  Floats local = random_floats(4000, 3, 14, 1);
  Codes expected;
  for (int64_t row = 0; row < local.rows(); ++row) {
    local(row, 2) = static_cast<float>(row % 2 + (row < 2000 ? 3 : 43));
    expected.push_back(static_cast<int32_t>(1 + row % 2));
  }
  const Doubles points = on_the_map(local);
  const Model model = sign_model("z", true);
  on_every_backend([&](Context& context) { CHECK(model.segment(context, view(points)) == expected); });
}

TEST_CASE("spheres: coordinates are from the centre, and every finite point is labelled") {
  Doubles points(9, 3);
  points << 1001, 0, 0, 1004, 0, 0, 1006, 0, 0, 1009, 0, 0, 1012, 0, 0, 1013, 0, 0, NAN, 0, 0, 1e300, -1e300,
      0, 1e308, 1e308, 1e308;
  Context context("cpu");
  const Model model = sign_model("sphere_x", false);
  CHECK(model.segment(context, view(points)) == Codes{1, 1, 2, 2, 1, 2, -1, 1, 1});
  CHECK(model.segment(context, view(Doubles(0, 3))).empty());
}

TEST_CASE("spheres: KPConvX's labels depend on neither the threads nor what is far away") {
  const Model model = kpconvx(0);
  Floats local = random_floats(3000, 3, 2, 1);
  local.col(2) *= 0.1F;
  const Doubles points = on_the_map(local);
  Doubles with_more(2 * points.rows(), 3);
  with_more << points, points.rowwise() - Eigen::RowVector3d(11.3, 0, 0);
  Codes first;
  on_several_thread_counts([&](Context& context) {
    Codes codes = model.segment(context, view(first.empty() ? with_more : points));
    codes.resize(points.rows());
    if (first.empty()) first = codes;
    CHECK(codes == first);
  });
  CHECK(std::set(first.begin(), first.end()).size() > 1);
  CHECK(std::ranges::min(first) >= 0);
}

TEST_CASE("spheres: a room within the test radius takes one pass, in memory and in files") {
  // Round the origin, where four squares meet.
  Floats local = random_floats(3000, 3, 4, 1);
  local.col(2) *= 0.05F;
  const Doubles points = local.cast<double>();
  const Model model = kpconvx(6);
  int reports = 0;
  Context context(ContextOptions{.device = "cpu", .on_progress = [&](int64_t done, int64_t) {
                                   reports += done > 0 ? 1 : 0;
                                   return true;
                                 }});
  const Codes whole = model.segment(context, view(points));
  CHECK(reports == 1);
  const Codes in_spheres = kpconvx(0).segment(context, view(points));
  CHECK(whole != in_spheres);
  CHECK(kpconvx(5).segment(context, view(points)) == in_spheres);

  const TemporaryFolder folder;
  Cloud(view(Doubles(points.topRows(1000)))).write(context, folder / "a.ply");
  Cloud(view(Doubles(points.bottomRows(2000)))).write(context, folder / "b.ply");
  const SurveyOptions options{.joining = Joining::all, .height = GENERATE(false, true)};
  segment_files(context, model, plan_survey({folder / "a.ply", folder / "b.ply"}, folder / "out/"), options);
  Codes from_files;
  for (const char* name : {"out/a.ply", "out/b.ply"}) {
    for (const double code : Cloud::read(context, folder / name).field("classification"))
      from_files.push_back(static_cast<int32_t>(code));
  }
  CHECK(from_files == whole);
  Cloud cloud(view(points));
  CHECK(segment_cloud(context, model, cloud, options).points == 3000);
  CHECK(std::ranges::equal(cloud.field("classification"), whole));
}

TEST_CASE("spheres: progress is reported and they can be cancelled") {
  std::vector<int64_t> reports;
  size_t max_reports = 100;
  Context context(ContextOptions{.device = "cpu", .on_progress = [&](int64_t done, int64_t) {
                                   reports.push_back(done);
                                   return reports.size() < max_reports;
                                 }});
  const Doubles points = on_the_map(random_floats(1000, 3, 9, 1));
  const Model model = sign_model("1", true);
  model.segment(context, view(points));
  CHECK(reports.size() == 1 + 8);
  CHECK(reports.back() == 1000);
  reports.clear();
  max_reports = 3;
  check_error(ErrorCode::cancelled, {"cancelled"}, [&] { model.segment(context, view(points)); });
  CHECK(reports.size() == 3);
}

}  // namespace kpconv::test
