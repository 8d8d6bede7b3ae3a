#include <fstream>
#include <thread>

#include "networks/allocations.hpp"
#include "operators/devices.hpp"
#include "operators/oracle.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

Model bundled_model() { return Model::load(source_file("models/airborne.safetensors")); }

/// About one point for each cell of 0.4, on a rough slope.
Floats terrain(int64_t count, unsigned seed) {
  Floats points = random_floats(count, 3, 0.2F * std::sqrt(static_cast<float>(count)), seed);
  points.col(2) = 0.3F * points.col(0) + random_floats(count, 1, 0.5F, seed + 1);
  return points;
}

Floats features_for(const Model& model, int64_t rows) {
  return Floats::Ones(rows, std::ssize(model.info().features));
}

Floats logits_of(const Model& model, Context& context, const Floats& points, const Lengths& lengths = {}) {
  return as_eigen(model.forward(context, view(points), input(features_for(model, points.rows())), lengths));
}

int64_t mapped_pages() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages;
}

}  // namespace

TEST_CASE("forward: one point or none or a NaN", "[large]") {
  const Model model = bundled_model();
  on_every_device([&](Context& context) {
    const Floats alone = logits_of(model, context, on_x_axis({3}));
    CHECK(alone.rows() == 1);
    CHECK(alone.allFinite());
    CHECK(logits_of(model, context, Floats(0, 3)).rows() == 0);
    const Floats beside_nan = logits_of(model, context, on_x_axis({NAN, 3}));
    CHECK(beside_nan.allFinite());
    check_close(beside_nan.bottomRows(1), alone);
  });
}

TEST_CASE("forward: a batch equals its clouds run alone", "[large]") {
  const Model model = bundled_model();
  const Floats points = terrain(1500, 1);
  on_every_backend([&](Context& context) {
    const Floats together = logits_of(model, context, points, {1000, 0, 500});
    check_close(together.topRows(1000), logits_of(model, context, points.topRows(1000)));
    check_close(together.bottomRows(500), logits_of(model, context, points.bottomRows(500)));
    check_equal(logits_of(model, context, points, {1000, 0, 500}), together);
  });
}

TEST_CASE("forward: points on the device give logits on the device", "[large]") {
  const Model model = bundled_model();
  const Floats points = terrain(300, 1);
  on_every_backend([&](Context& context) {
    const auto on_device = context.to_device(view(points));
    const auto logits = model.forward(context, on_device, context.to_device(view(features_for(model, 300))));
    CHECK(logits.memory() == on_device.memory());
    check_equal(as_eigen(context.to_host(logits.view())), logits_of(model, context, points));
  });
}

TEST_CASE("forward: the number of threads changes no bit", "[large]") {
  const Model model = bundled_model();
  const Floats points = terrain(40000, 1);
  Floats first;
  on_several_thread_counts([&](Context& context) {
    if (first.size() == 0) first = logits_of(model, context, points);
    check_equal(logits_of(model, context, points), first);
  });
}

TEST_CASE("forward: threads share a model", "[large]") {
  const Model model = bundled_model();
  const Floats points = terrain(5000, 1);
  const auto run = [&] {
    Context context("cpu");
    return logits_of(model, context, points);
  };
  std::vector<Floats> results(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (Floats& result : results) threads.emplace_back([&] { result = run(); });
  }
  for (const Floats& result : results) check_equal(result, run());
}

TEST_CASE("forward: a warm pass allocates nothing", "[large]") {
  const Model model = bundled_model();
  const Floats points = terrain(20000, 1);
  const Floats features = features_for(model, 20000);
  const Lengths lengths{15000, 5000};
  Floats logits(20000, std::ssize(model.info().classes));
  Context context("cpu");
  const auto run = [&] { model.forward(context, view(points), view(features), lengths, output(logits)); };
  const int64_t when_cold = allocation_count();
  run();
  REQUIRE(allocation_count() > when_cold);
  const int64_t pages = mapped_pages();
  const int64_t when_warm = allocation_count();
  for (int pass = 0; pass < 20; ++pass) run();
  CHECK(allocation_count() - when_warm == 0);
  CHECK(mapped_pages() == pages);
}

TEST_CASE("forward: unknown limits are estimated to hold 90% of the rows", "[large]") {
  const Model unknown = Model::load(shared_file("models/als_small"));
  const Floats points = terrain(2000, 1);
  const Ints rows = oracle::radius_search(points, points, 1, 200);
  int limit = 1;
  while (10 * (rows.col(limit).array() >= 0).count() > points.rows()) ++limit;

  std::string warning;
  Context context(
      ContextOptions{.device = "cpu", .on_warning = [&](const std::string& text) { warning = text; }});
  CHECK(logits_of(unknown, context, points).allFinite());
  CAPTURE(warning, limit);
  CHECK(warning.find("estimated " + std::to_string(limit) + ",") != std::string::npos);
}

TEST_CASE("forward: input that does not fit is refused", "[large]") {
  const Model model = bundled_model();
  const Floats points = terrain(10, 1);
  Context context("cpu");
  check_error(ErrorCode::model_mismatch, {"reads 8 features", "3 were given"},
              [&] { model.forward(context, view(points), view(points)); });
  check_error(ErrorCode::invalid_argument, {"features", "[9, 8]"},
              [&] { model.forward(context, view(points), input(features_for(model, 9))); });
  check_error(ErrorCode::invalid_argument, {"lengths"}, [&] { logits_of(model, context, points, {4, 5}); });
}

}  // namespace kpconv::test
