#include "operators/devices.hpp"
#include "operators/search_oracle.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

void check_samples(const Floats& points, int64_t count, std::initializer_list<int32_t> expected,
                   const FarthestPointOptions& options = {}) {
  on_every_device([&](Context& context) {
    check_equal(as_eigen(farthest_point_sample(context, view(points), count, options)),
                Ints(table({expected}).transpose()));
  });
}

void check_with_oracle(const Floats& points, const Lengths& counts,
                       const FarthestPointOptions& options = {}) {
  const Ints samples = oracle::farthest_point_sample(points, counts, options);
  Ints expected = Ints::Constant(samples.rows(), 2, 99);
  expected.col(0) = samples;
  on_every_device([&](Context& context) {
    Ints out = Ints::Constant(samples.rows(), 2, 99);
    farthest_point_sample(context, view(points), counts, options, {out.data(), out.rows(), 1, 2});
    check_equal(out, expected);
  });
}

}  // namespace

TEST_CASE("farthest: begins at the start and breaks ties by the lower index") {
  check_samples(on_x_axis({0, 1, 4, -4, 2}), 5, {0, 2, 3, 4, 1});
  check_samples(on_x_axis({0, 1, 4, -4, 2}), 3, {3, 2, 0}, {.starts = {3}});
}

TEST_CASE("farthest: takes no point twice and none that is not finite") {
  check_samples(on_x_axis({NAN, 1, 1, INFINITY, 5, 1}), 6, {1, 4, 2, 5, -1, -1});
  check_samples(on_x_axis({0, 3, NAN, 9}), 2, {0, 1, -1, -1, -1, -1, 3, -1}, {.lengths = {2, 0, 1, 1}});
  check_samples(Floats(0, 3), 1, {-1});
}

TEST_CASE("farthest: equals the oracle on a random batch") {
  check_with_oracle(random_floats(200, 3, 1, 1), {9, 0, 7, 4}, {{130, 20, 5, 45}, {77, 0, 4, 1}});
}

TEST_CASE("farthest: awkward clouds", "[large]") {
  for (const char* kind : awkward_kinds) {
    CAPTURE(kind);
    check_with_oracle(awkward_cloud(kind, 2500), {2500}, {.starts = {1234}});
  }
}

TEST_CASE("farthest: large clouds", "[large]") {
  const Floats points = random_floats(75000, 3, 1, 2);
  check_with_oracle(points, {300, 2048}, {.lengths = {72952, 2048}});
}

TEST_CASE("farthest: bad arguments are refused by name") {
  const Floats points = on_x_axis({0, 1, 2});
  Context context("cpu");
  const auto refused = [&](const std::string& part, int64_t count, const FarthestPointOptions& options) {
    check_error(ErrorCode::invalid_argument, {part},
                [&] { farthest_point_sample(context, view(points), count, options); });
  };
  refused("number of samples", -1, {});
  refused("start of cloud 1 is 2", 1, {{1, 2}, {0, 2}});
  refused("2 starts", 1, {.starts = {0, 0}});
  refused("lengths", 1, {.lengths = {2}});
  Array<int32_t> out(2, 1);
  check_error(ErrorCode::invalid_argument, {"output"},
              [&] { farthest_point_sample(context, view(points), {3}, {}, out); });
  check_error(ErrorCode::invalid_argument, {"2 counts"}, [&] {
    farthest_point_sample(context, view(points), {1, 1}, {}, out);
  });
}

}  // namespace kpconv::test
