// Cases chosen for how the kernels work: the borders of their tiles, rounds and buckets, and their rounding.

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "core/views.hpp"
#include "gpu/gpus.hpp"
#include "operators/oracle.hpp"

namespace kpconv::test {
namespace {

void check_rows_and_counts(const Floats& queries, const Floats& supports, float radius, int64_t cap,
                           const SearchOptions& options = {}) {
  CAPTURE(radius, cap);
  const Ints uncapped = oracle::radius_search(queries, supports, radius, supports.rows(), options);
  const Ints expected = uncapped.leftCols(cap);
  const Ints expected_counts = (uncapped.array() >= 0).cast<int32_t>().rowwise().sum();
  const auto starts_of = [](const Lengths& lengths, int64_t rows) {
    std::vector<int64_t> starts{0};
    for (const int64_t length : lengths.empty() ? Lengths{rows} : lengths)
      starts.push_back(starts.back() + length);
    return starts;
  };
  const auto query_starts = starts_of(options.query_lengths, queries.rows());
  const auto support_starts = starts_of(options.support_lengths, supports.rows());

  on_every_gpu([&](Context& context, gpu::GpuBackend& backend) {
    const auto device_queries = context.to_device(view(queries));
    const auto device_supports = context.to_device(view(supports));
    // A cloud that searches itself takes another way through the kernels.
    const Search search{{&queries == &supports ? device_supports : device_queries, query_starts},
                        {device_supports, support_starts},
                        radius};
    auto table = backend.allocate<int32_t>(queries.rows(), cap);
    backend.search->find_neighbors({search, RowOrder::nearest_first, table});
    check_equal(as_eigen(context.to_host(table.view())), expected);

    backend.search->find_neighbors({search, RowOrder::any, table});
    const Ints unordered = as_eigen(context.to_host(table.view()));
    for (int64_t row = 0; row < queries.rows(); ++row) {
      const int32_t* found = unordered.row(row).data();
      const int64_t length = std::min<int64_t>(cap, expected_counts(row));
      REQUIRE(std::is_permutation(found, found + length, expected.row(row).data()));
      REQUIRE(std::count(found + length, found + cap, -1) == cap - length);
    }

    auto counts = backend.allocate<int32_t>(queries.rows());
    backend.search->count_neighbors({search, counts});
    check_equal(as_eigen(context.to_host(counts.view())), expected_counts);
  });
}

/// Points on a few consecutive floats from `start` on, along each axis.
Floats consecutive_floats(float start, int count) {
  std::mt19937 random(1);
  Floats points(count, 3);
  for (float& value : points.reshaped())
    value = std::bit_cast<float>(std::bit_cast<int32_t>(start) + int32_t(random() % 9));
  return points;
}

void check_means(int cells, int max_members) {
  std::mt19937 random(2);
  std::vector<float> positions;
  for (int cell = 0; cell < cells; ++cell)
    positions.insert(positions.end(), 1 + random() % max_members, cell);
  Floats points = Floats::Zero(std::ssize(positions), 3);
  std::ranges::copy(positions, points.col(0).begin());
  // The first member is 0, so the mean is the bare quotient. Columns run from subnormal to near the largest.
  Floats values(points.rows(), 6);
  const uint32_t exponents[] = {0, 1, 5, 100, 127, 240};
  for (int64_t row = 0; row < values.rows(); ++row) {
    const bool first = row == 0 || positions[row] != positions[row - 1];
    for (int col = 0; col < 6; ++col) {
      values(row, col) =
          first ? 0 : std::bit_cast<float>((uint32_t(random()) & 0x807fffffU) | exponents[col] << 23);
    }
  }
  Context cpu("cpu");
  const Floats expected = as_eigen(grid_subsample(cpu, view(points), 1, {.features = view(values)}).features);
  on_every_gpu([&](Context& context, gpu::GpuBackend& /*backend*/) {
    check_equal(as_eigen(grid_subsample(context, view(points), 1, {.features = view(values)}).features),
                expected);
  });
}

}  // namespace

TEST_CASE("means: are rounded as on the CPU at every magnitude") { check_means(40, 9); }
TEST_CASE("means: are rounded as on the CPU in 50000 cells", "[large]") { check_means(50000, 40); }

TEST_CASE("search: rows that end before and at and after a round's end") {
  const Floats supports = random_floats(2 * gpu::search_slots + 20, 3, 1, 1);
  const Floats queries = random_floats(6, 3, 1, 2);
  for (const int cap : {gpu::search_slots + 0, gpu::search_slots + 1, 2 * gpu::search_slots + 7}) {
    check_rows_and_counts(queries, supports, 1.7F, cap);
  }
}

TEST_CASE("search: duplicates are dropped from the grid only within their own cloud") {
  Floats points = random_floats(120, 3, 1, 3);
  for (int row = 0; row < points.rows(); ++row) {
    if (row % 3 != 0) points.row(row).setConstant(row % 3 == 1 ? 0 : NAN);
  }
  check_rows_and_counts(points, points, 0.6F, 4, {{50, 0, 70}, {50, 0, 70}});
}

TEST_CASE("search: thousands of clouds at one place share buckets", "[large]") {
  const Lengths lengths(1500, 3);
  check_rows_and_counts(Floats::Zero(1500, 3), Floats::Zero(4500, 3), 1, 2, {Lengths(1500, 1), lengths});
}

TEST_CASE("search: a radius of a few float steps misses and repeats no neighbour", "[large]") {
  for (const float start : {1e-12F, 0.99999976F, -1000.3F, 8388604.F, -16777212.F, 3.3e7F, 1e18F, 1e30F}) {
    const Floats points = consecutive_floats(start, 300);
    const float step = std::abs(std::nextafter(start, 2 * start) - start);
    CAPTURE(start);
    for (const float steps : {0.01F, 0.3F, 0.51F, 0.76F, 1.01F, 1.5F, 2.01F, 3.3F}) {
      check_rows_and_counts(points, points, steps * step, 40);
    }
  }
}

TEST_CASE(
    "convolve: more neighbours than mask bits and more kernel points than a pass and more rows than a tile") {
  const int kernel_size = gpu::pass_kernel_points + 1;
  const Floats queries = random_floats(TILE_ROWS(16) + 1, 3, 0.5F, 1);
  const Floats supports = random_floats(30, 3, 0.5F, 2);
  const Ints neighbors = random_table(queries.rows(), gpu::mask_bits + 1, 30, 3);
  const Floats features = random_floats(30, 2, 1, 4);
  const Floats kernel = random_floats(kernel_size, 3, 0.6F, 5);
  for (const int outputs : {17, 65, 129}) {
    const Floats weights = random_floats(kernel_size * features.cols(), outputs, 1, 6);
    const Doubles expected =
        oracle::convolve(queries, supports, neighbors, features, kernel, weights, 0.4, {});
    on_every_gpu([&](Context& context, gpu::GpuBackend& /*backend*/) {
      check_close(as_eigen(convolve(context, view(queries), view(supports), view(neighbors), view(features),
                                    view(kernel), view(weights), 0.4)),
                  expected);
    });
  }
}

TEST_CASE("linear: each tile width with a residual that is picked or is the output itself") {
  const Floats features = random_floats(TILE_ROWS(16) + 1, 33, 1, 1);
  const Ints picks = random_table(features.rows(), 2, static_cast<int32_t>(features.rows()), 2);
  for (const int outputs : {15, 31, 63, 65, 129}) {
    const Floats weights = random_floats(features.cols(), outputs, 1, 3);
    const Floats residual = random_floats(features.rows(), outputs, 1, 4);
    const auto expected = [&](const Doubles& added) -> Doubles {
      const Doubles sum = oracle::linear(features, weights, {}) + added;
      return sum.cwiseMax(0.25 * sum);
    };
    on_every_gpu([&](Context& context, gpu::GpuBackend& backend) {
      const PackedMatrix packed = backend.gemm->pack_weights({context.to_device(view(weights)).view(), 1});
      const auto device_features = context.to_device(view(features));
      const auto device_picks = context.to_device(view(picks));
      auto in_place = context.to_device(view(residual));
      auto out = backend.allocate<float>(features.rows(), outputs);
      backend.gemm->linear({device_features, packed, {{}, in_place, device_picks, 0.25F}, out});
      check_close(as_eigen(context.to_host(out.view())), expected(oracle::nearest_upsample(residual, picks)));
      backend.gemm->linear({device_features, packed, {{}, in_place, {}, 0.25F}, in_place});
      check_close(as_eigen(context.to_host(in_place.view())), expected(residual.cast<double>()));
    });
  }
}

TEST_CASE("argmax: takes the lowest on a tie and refuses what is not finite") {
  Floats values(4, 3);
  values << -3, -1, -2, 1, 5, 5, 0, NAN, 1, -INFINITY, 2, 1;
  on_every_gpu([&](Context& context, gpu::GpuBackend& backend) {
    auto best = backend.allocate<int32_t>(4);
    backend.indexing->argmax({context.to_device(view(values)).view(), best});
    CHECK(download(backend, best.view()) == std::vector{1, 1, -1, -1});
  });
}

}  // namespace kpconv::test
