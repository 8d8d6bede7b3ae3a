// Subsampling and search in their CUDA dialect.

#include "emulation/emulated_runtime.hpp"
#include "operators/oracle.hpp"
#include "support/catch.hpp"

namespace kpconv::test {

TEST_CASE("subsampling reads back once unless its keys need a second word") {
  const auto [reach, read_backs] = GENERATE(std::pair(4.0F, 1), std::pair(1e6F, 2), std::pair(1e30F, 2));
  Floats points = random_floats(20000, 3, 4, 1);
  points.topRows(100) = random_floats(100, 3, reach, 2);
  const Lengths lengths{50, 0, 19950};
  emulation::EmulatedGpu card(Precision::standard);
  const auto found = grid_subsample(card.context, card.context.to_device(view(points)), 0.5, {lengths});
  CHECK(card.read_backs == read_backs);

  Context cpu("cpu");
  const auto expected = grid_subsample(cpu, view(points), 0.5, {lengths});
  check_equal(as_eigen(card.context.to_host(found.points.view())), Floats(as_eigen(expected.points)));
  CHECK(found.lengths == expected.lengths);
}

TEST_CASE("a search of a cloud in itself equals the oracle and reads nothing back") {
  const Floats points = random_floats(700, 3, 1, 1);
  for (const int cap : {1, 20, 100}) {
    emulation::EmulatedGpu card(Precision::standard);
    const auto on_device = card.context.to_device(view(points));
    const auto found = radius_search(card.context, on_device, on_device, 0.7, cap);
    CHECK(card.read_backs == 0);
    check_equal(as_eigen(card.context.to_host(found.view())),
                oracle::radius_search(points, points, 0.7, cap));
  }
}

}  // namespace kpconv::test
