#include <cfloat>
#include <numeric>

#include "operators/devices.hpp"
#include "operators/search_oracle.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

/// Only the `rows` are compared, or all. An index must give the same table.
void check_nearest(const Floats& queries, const Floats& supports, const Ints& expected,
                   const SearchOptions& options = {}, const std::vector<int64_t>& rows = {}) {
  const int64_t k = expected.cols();
  CAPTURE(k);
  on_every_device([&](Context& context) {
    const Ints found = as_eigen(knn_search(context, view(queries), view(supports), k, options));
    check_equal(rows.empty() ? found : Ints(found(rows, Eigen::all)), expected);
    const SearchIndex index(context, view(supports), {.lengths = options.support_lengths});
    check_equal(as_eigen(index.knn_search(context, view(queries), k, options.query_lengths)), found);
  });
}

void check_with_oracle(const Floats& queries, const Floats& supports, int64_t k,
                       const SearchOptions& options = {}) {
  check_nearest(queries, supports, oracle::knn_search(queries, supports, k, options), options);
}

/// For clouds too large for the oracle: the first rows, and some hundreds of the others.
void check_some_rows(const Floats& queries, const Floats& supports, int64_t k) {
  std::vector<int64_t> rows{1, 2, 3, 4, queries.rows() - 1};
  for (int64_t row = 0; row < queries.rows(); row += queries.rows() / 600 * 2 + 1) rows.push_back(row);
  check_nearest(queries, supports, oracle::knn_search(queries(rows, Eigen::all), supports, k), {}, rows);
}

}  // namespace

TEST_CASE("nearest: ties go to the lower index") {
  const Floats supports{{1, 0, 0}, {-1, 0, 0}, {0, 1, 0}, {0, -1, 0}};
  check_nearest(on_x_axis({0}), supports, table({{0, 1}}));
}

TEST_CASE("nearest: small clouds are padded and never see each other") {
  check_nearest(on_x_axis({0, 0}), on_x_axis({9, 5, 7, 0, 3}), table({{0, -1, -1}, {3, 4, -1}}),
                {{1, 0, 1}, {1, 2, 2}});
  check_nearest(on_x_axis({0, 0}), on_x_axis({0}), table({{0}, {-1}}), {{1, 1}, {1, 0}});
  check_nearest(on_x_axis({0}), Floats(0, 3), table({{-1, -1}}));
  check_nearest(Floats(0, 3), on_x_axis({0}), Ints(0, 4));
}

TEST_CASE("nearest: a point that is not finite is nobody's neighbour and has none") {
  Floats supports = Floats::Zero(100, 3);
  supports.col(0).setLinSpaced(0, 99);
  supports(0, 0) = NAN;
  check_nearest(on_x_axis({50.2F, NAN, INFINITY}), supports, table({{50, 51}, {-1, -1}, {-1, -1}}));
  check_nearest(on_x_axis({0}), on_x_axis({INFINITY, 2, NAN}), table({{1, -1}}));
}

TEST_CASE("nearest: distances whose squares overflow or vanish are ties") {
  check_nearest(on_x_axis({0, FLT_MAX}), on_x_axis({3e30F, -FLT_MAX, 1e30F, 2e-30F, 1e-30F}),
                table({{3, 4, 0, 1}, {0, 1, 2, 3}}));
}

TEST_CASE("nearest: equals the oracle on a random batch") {
  check_with_oracle(random_floats(40, 3, 1.5F, 3), random_floats(150, 3, 1, 2), 5,
                    {{25, 0, 15}, {110, 10, 30}});
  check_with_oracle(random_floats(2, 3, 1, 4), random_floats(70, 3, 1, 5), 60);
}

TEST_CASE("nearest: long rows", "[large]") {
  Floats supports = Floats::Zero(3000, 3);
  for (int i = 0; i < 3000; ++i) supports(i, 0) = static_cast<float>(i);
  for (const int k : {101, 2049}) {
    Ints expected(1, k);
    std::iota(expected.data(), expected.data() + k, 0);
    check_nearest(on_x_axis({-1}), supports, expected);
  }
}

TEST_CASE("nearest: equals the oracle at every k", "[large]") {
  Floats points = random_floats(1000, 3, 1, 4);
  points(17, 1) = NAN;
  const Floats queries = 1.2F * points.topRows(200);
  for (const int k : {1, 2, 7, 16, 17, 48, 49, 130, 600, 999, 1003}) check_with_oracle(queries, points, k);
  check_with_oracle(points, points, 4, {Lengths(125, 8), Lengths(125, 8)});
  check_with_oracle(points, points, 9, {{300, 700}, {600, 400}});
}

TEST_CASE("nearest: awkward clouds", "[large]") {
  for (const char* kind : awkward_kinds) {
    CAPTURE(kind);
    const Floats points = awkward_cloud(kind, 12000);
    for (const int k : {1, 16}) check_some_rows(points, points, k);
    check_some_rows(random_floats(2000, 3, 100, 5), points, 8);
  }
}

TEST_CASE("nearest: 50000 points at the origin among 70000 real ones", "[large]") {
  const Floats points = awkward_cloud("duplicates", 120000);
  check_some_rows(points, points, 30);
}

TEST_CASE("nearest: the number of threads changes nothing", "[large]") {
  const Floats points = awkward_cloud("lattice", 40000);
  const Floats queries = (random_floats(400, 3, 15, 6).array().round() + 0.5F).matrix();
  const Ints expected = oracle::knn_search(queries, points, 20);
  on_several_thread_counts([&](Context& context) {
    check_equal(as_eigen(knn_search(context, view(queries), view(points), 20)), expected);
    check_equal(as_eigen(SearchIndex(context, view(points)).knn_search(context, view(queries), 20)),
                expected);
  });
}

TEST_CASE("nearest: strided points and a strided table") {
  const Floats wide = random_floats(30, 5, 1, 7);
  const View<const float> points(wide.data(), 30, 3, 5);
  Ints expected = Ints::Constant(30, 6, 99);
  expected.leftCols(4) = oracle::knn_search(wide.leftCols(3), wide.leftCols(3), 4);
  on_every_backend([&](Context& context) {
    Ints out = Ints::Constant(30, 6, 99);
    knn_search(context, points, points, {}, {out.data(), 30, 4, 6});
    check_equal(out, expected);
  });
}

TEST_CASE("nearest: bad arguments are refused by name") {
  const Floats points = on_x_axis({0, 1, 2});
  const Floats flat = Floats::Zero(3, 2);
  Context context("cpu");
  const auto refused = [](const std::string& part, const auto& action) {
    check_error(ErrorCode::invalid_argument, {part}, action);
  };
  refused("at least 1", [&] { knn_search(context, view(points), view(points), 0); });
  refused("supports", [&] { knn_search(context, view(points), view(flat), 1); });
  refused("2 clouds", [&] { knn_search(context, view(points), view(points), 1, {{1, 2}, {}}); });
  Array<int32_t> short_table(2, 1);
  refused("output", [&] { knn_search(context, view(points), view(points), {}, short_table); });
  check_error(ErrorCode::out_of_memory, {"too large"},
              [&] { knn_search(context, view(points), view(points), int64_t{1} << 60); });
}

}  // namespace kpconv::test
