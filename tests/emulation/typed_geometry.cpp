// CUDA's own subsampling and search give the CPU's bits.

#include "emulation/emulated_runtime.hpp"
#include "operators/matrices.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

/// With a scanner's zero-filled rows, points that are not finite, and some far away.
Floats awkward_points(int64_t count) {
  Floats points = random_floats(count, 3, 2, 1);
  if (count < 1000) return points;
  for (int64_t row = 0; row < count; row += 3) points.row(row).setZero();
  points.middleRows(100, 20) = random_floats(20, 3, 1e30F, 2);
  points.middleRows(200, 20) = random_floats(20, 3, 1, 3).array() + 3e6F;
  points.row(7) << -0.0F, 0, 0;
  points(8, 1) = NAN;
  points(count - 1, 2) = INFINITY;
  return points;
}

}  // namespace

TEST_CASE("typed: subsampling equals the CPU's and reads back once") {
  emulation::EmulatedGpu card;
  Context cpu("cpu");
  grid_subsample(card.context, view(on_x_axis({0})), 1);
  for (const int64_t count : {1, 63, 64, 257, 20000}) {
    for (const double cell : {0.1, 100.0}) {
      CAPTURE(count, cell);
      const Floats points = awkward_points(count);
      const Floats features = random_floats(count, 2, 1, 4);
      card.read_backs = card.launches["typed_number_cells"] = 0;
      const auto found = grid_subsample(card.context, card.context.to_device(view(points)), cell,
                                        {.features = view(features)});
      CHECK(card.read_backs == 1);
      CHECK(card.launches["typed_number_cells"] == 1);
      const auto expected = grid_subsample(cpu, view(points), cell, {.features = view(features)});
      check_equal(as_eigen(card.context.to_host(found.points.view())), Floats(as_eigen(expected.points)));
      check_equal(as_eigen(card.context.to_host(found.features.view())), Floats(as_eigen(expected.features)));
      check_equal(as_eigen(card.context.to_host(found.inverse.view())), Ints(as_eigen(expected.inverse)));
    }
  }
  CHECK(grid_subsample(card.context, view(Floats(Floats::Constant(300, 3, NAN))), 1).points.rows() == 0);
}

TEST_CASE("typed: a search equals the CPU's and reads nothing back") {
  emulation::EmulatedGpu card;
  Context cpu("cpu");
  const Floats supports = awkward_points(3000);
  const Floats queries = supports.topRows(300);
  const auto on_device = card.context.to_device(view(queries));
  radius_search(card.context, on_device, on_device, 1, 1);
  for (const SearchOptions& batch :
       {SearchOptions(), SearchOptions{{100, 0, 50, 150}, {1200, 10, 0, 1790}}}) {
    for (const auto& [radius, cap] : {std::pair{0.3, 1}, {0.3, 20}, {1.5, 64}}) {
      CAPTURE(batch.query_lengths, radius, cap);
      card.read_backs = card.launches["typed_fill_grid"] = 0;
      const auto found = radius_search(card.context, on_device, view(supports), radius, cap, batch);
      CHECK(card.read_backs == 0);
      CHECK(card.launches["typed_fill_grid"] == 1);
      check_equal(as_eigen(card.context.to_host(found.view())),
                  Ints(as_eigen(radius_search(cpu, view(queries), view(supports), radius, cap, batch))));
    }
  }
}

TEST_CASE("typed: the k nearest equal the CPU's in trees of one to three steps") {
  emulation::EmulatedGpu card;
  Context cpu("cpu");
  knn_search(card.context, view(on_x_axis({0})), view(on_x_axis({0})), 1);
  for (const int64_t count : {1, 32, 33, 1024, 1025, 40000}) {
    const Floats supports = awkward_points(count);
    const Floats queries = awkward_points(1000).topRows(230);
    const SearchOptions batch{{100, 0, 50, 80}, {count / 3, count / 7, 0, count - count / 3 - count / 7}};
    for (const auto& [k, options] : {std::pair{1, batch}, {20, SearchOptions()}, {64, batch}}) {
      CAPTURE(count, k);
      card.launches.clear();
      check_equal(as_eigen(knn_search(card.context, view(queries), view(supports), k, options)),
                  Ints(as_eigen(knn_search(cpu, view(queries), view(supports), k, options))));
      CHECK(card.launches["typed_select_nearest"] == 1);
    }
  }
}

}  // namespace kpconv::test
