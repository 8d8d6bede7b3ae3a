#include <algorithm>
#include <optional>

#include "operators/devices.hpp"
#include "operators/search_oracle.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

Ints padded_form(const RaggedNeighbors& ragged, int64_t width) {
  Ints table = Ints::Constant(ragged.offsets.rows() - 1, width, -1);
  REQUIRE(ragged.offsets(0) == 0);
  REQUIRE(ragged.offsets(table.rows()) == ragged.indices.rows());
  for (int64_t row = 0; row < table.rows(); ++row) {
    const int64_t length = ragged.offsets(row + 1) - ragged.offsets(row);
    if (length < 0 || length > width) FAIL("row " << row << " has " << length << " neighbours");
    std::copy_n(ragged.indices.data() + ragged.offsets(row), length, table.row(row).data());
  }
  return table;
}

Ints with_sorted_rows(Ints table) {
  for (auto row : table.rowwise()) std::sort(row.begin(), row.end());
  return table;
}

void check_uncapped(const Floats& queries, const Floats& supports, double radius, const Ints& expected,
                    const SearchOptions& options = {}) {
  CAPTURE(radius);
  const Ints sets = with_sorted_rows(expected);
  on_every_device([&](Context& context) {
    const auto ragged = [&](NeighborOrder order) {
      return padded_form(radius_search_ragged(context, view(queries), view(supports), radius, options, order),
                         expected.cols());
    };
    check_equal(as_eigen(radius_search_padded(context, view(queries), view(supports), radius, options)),
                expected);
    check_equal(ragged(NeighborOrder::nearest_first), expected);
    check_equal(with_sorted_rows(ragged(NeighborOrder::unsorted)), sets);
  });
}

void check_with_oracle(const Floats& queries, const Floats& supports, double radius,
                       const SearchOptions& options = {}) {
  check_uncapped(queries, supports, radius, oracle::radius_search_padded(queries, supports, radius, options),
                 options);
}

}  // namespace

TEST_CASE("uncapped: the radius itself is outside and rows may be empty") {
  check_uncapped(on_x_axis({0, 10, NAN}), on_x_axis({0.5F, 1, 0.99999994F, INFINITY}), 1,
                 table({{0, 2}, {-1, -1}, {-1, -1}}));
  check_uncapped(on_x_axis({10}), on_x_axis({0}), 1, table({{-1}}));
  check_uncapped(on_x_axis({0}), Floats(0, 3), 1, table({{-1}}));
  check_uncapped(Floats(0, 3), on_x_axis({0}), 1, Ints(0, 1));
}

TEST_CASE("uncapped: clouds never see each other") {
  check_uncapped(on_x_axis({0, 0}), on_x_axis({0, 5, 0}), 1, table({{0}, {2}}), {{1, 0, 1}, {1, 1, 1}});
  check_uncapped(on_x_axis({0, 0}), on_x_axis({0}), 1, table({{0}, {-1}}), {{1, 1}, {1, 0}});
}

TEST_CASE("uncapped: equals the oracle at every density", "[large]") {
  const Floats points = random_floats(1200, 3, 1, 4);
  for (const double radius : {1e-6, 0.2, 0.7, 10.0}) check_with_oracle(points.topRows(100), points, radius);
  for (const char* kind : awkward_kinds) {
    CAPTURE(kind);
    const Floats cloud = awkward_cloud(kind, 400);
    check_with_oracle(cloud, cloud, 3);
  }
}

TEST_CASE("uncapped: a far query has one empty row, whose convolution is 0") {
  const Floats query = on_x_axis({10});
  const Floats origin = on_x_axis({0});
  const Floats one = column({1});
  on_every_device([&](Context& context) {
    const auto rows = radius_search_padded(context, view(query), view(origin), 1);
    check_equal(as_eigen(rows), table({{-1}}));
    check_equal(
        as_eigen(convolve(context, view(query), view(origin), rows, view(one), view(origin), view(one), 1)),
        column({0}));
  });
}

TEST_CASE("uncapped: the worked example", "[large]") {
  const Example example(golden_file("ops/radius_search.safetensors"));
  const Floats supports = example.floats("supports");
  const Ints padded = example.ints("out_neighbors");
  check_uncapped(example.floats("queries"), supports, std::stod(example.option("radius")),
                 (padded.array() == supports.rows()).select(-1, padded),
                 {example.lengths("query_lengths"), example.lengths("support_lengths")});
}

TEST_CASE("uncapped: queries on the device give results on the device") {
  const Floats points = on_x_axis({0, 1, 3});
  on_every_backend([&](Context& context) {
    const auto on_device = context.to_device(view(points));
    const RaggedNeighbors found = radius_search_ragged(context, on_device, on_device, 1.5);
    CHECK(found.offsets.memory() == on_device.memory());
    CHECK(found.indices.memory() == on_device.memory());
    check_equal(
        padded_form({context.to_host(found.offsets.view()), context.to_host(found.indices.view())}, 2),
        table({{0, 1}, {1, 0}, {2, -1}}));
  });
}

TEST_CASE("index: answers every kind of search from its own copy") {
  const Floats supports = random_floats(90, 3, 1, 1);
  const Floats queries = random_floats(12, 3, 1.2F, 2);
  const SearchOptions options{{8, 0, 4}, {60, 5, 25}};
  const Lengths& lengths = options.query_lengths;
  const Ints uncapped = oracle::radius_search_padded(queries, supports, 0.7, options);
  on_every_device([&](Context& context) {
    Floats given = supports;
    const SearchIndex index(context, view(given), {options.support_lengths, 0.9});
    given.setZero();
    Ints out(12, 3);
    index.radius_search(context, view(queries), 0.9, lengths, {out.data(), 12, 3});
    check_equal(out, oracle::radius_search(queries, supports, 0.9, 3, options));
    index.knn_search(context, view(queries), lengths, {out.data(), 12, 3});
    check_equal(out, oracle::knn_search(queries, supports, 3, options));
    check_equal(as_eigen(index.radius_search_padded(context, view(queries), 0.7, lengths)), uncapped);
    check_equal(
        padded_form(index.radius_search_ragged(context, view(queries), 0.7, lengths), uncapped.cols()),
        uncapped);
  });
}

TEST_CASE("index: a radius search on awkward clouds equals the one without an index", "[large]") {
  for (const char* kind : awkward_kinds) {
    CAPTURE(kind);
    const Floats points = awkward_cloud(kind, 5000);
    on_every_backend([&](Context& context) {
      const SearchIndex index(context, view(points), {.radius = 1.5});
      check_equal(as_eigen(index.radius_search(context, view(points), 1.5, 10)),
                  as_eigen(radius_search(context, view(points), view(points), 1.5, 10)));
    });
  }
}

TEST_CASE("index: takes far more queries than it has supports", "[large]") {
  const Floats supports = random_floats(20, 3, 1, 1);
  const Floats queries = random_floats(600000, 3, 1, 2);
  Context context("cpu");
  const SearchIndex index(context, view(supports), {.radius = 0.5});
  check_equal(as_eigen(index.radius_search(context, view(queries), 0.5, 2)),
              oracle::radius_search(queries, supports, 0.5, 2));
}

TEST_CASE("index: refuses another context and a wider radius and outlives its context") {
  const Floats points = on_x_axis({0, 1});
  std::optional<Context> context(std::in_place, "cpu");
  SearchIndex index(*context, view(points), {.radius = 2});
  const auto refused = [](const std::string& part, const auto& action) {
    check_error(ErrorCode::invalid_argument, {part}, action);
  };
  refused("at most 2", [&] { index.radius_search(*context, view(points), 2.5, 1); });
  refused("at most 0",
          [&] { SearchIndex(*context, view(points)).radius_search_ragged(*context, view(points), 1); });
  refused("radius",
          [&] { SearchIndex(*context, view(points), {.radius = -1}).knn_search(*context, view(points), 1); });
  refused("2 clouds", [&] { index.knn_search(*context, view(points), 1, {1, 1}); });

  const SearchIndex moved = std::move(index);
  check_equal(as_eigen(moved.knn_search(*context, view(points), 1)), table({{0}, {1}}));
  // NOLINTNEXTLINE(bugprone-use-after-move)
  refused("moved", [&] { index.knn_search(*context, view(points), 1); });
  context.emplace("cpu");
  refused("another context", [&] { moved.knn_search(*context, view(points), 1); });
}

}  // namespace kpconv::test
