#include <algorithm>
#include <cfloat>

#include "operators/devices.hpp"
#include "operators/search_oracle.hpp"
#include "properties/cases.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

struct Search {
  explicit Search(Dice& dice)
      : supports(awkward_stack(dice, dice.one_in(8) ? 1200 : 200)),
        queries(queries_for(dice, supports)),
        radius(dice.among({1e-3, 0.25, 0.3, 1.0, 2.0, 1e5})),
        cap(dice.among({1, 2, 7, 16, 33, 70})) {}

  SearchOptions options() const { return {queries.lengths, supports.lengths}; }

  Ints capped(Context& context) const {
    return as_eigen(
        radius_search(context, view(queries.points), view(supports.points), radius, cap, options()));
  }
  Ints nearest(Context& context) const {
    return as_eigen(knn_search(context, view(queries.points), view(supports.points), cap, options()));
  }
  Ints padded(Context& context) const {
    return as_eigen(
        radius_search_padded(context, view(queries.points), view(supports.points), radius, options()));
  }

  Search alone(size_t cloud) const {
    Search part = *this;
    part.supports = {supports.part(supports.points, cloud)};
    part.queries = {queries.part(queries.points, cloud)};
    return part;
  }

  /// Of each entry, or -1 for padding.
  Floats squared_distances(const Ints& table) const {
    Floats distances = Floats::Constant(table.rows(), table.cols(), -1);
    for (int64_t row = 0; row < table.rows(); ++row) {
      for (int64_t column = 0; column < table.cols() && table(row, column) >= 0; ++column) {
        distances(row, column) = 0;
        for (int axis = 0; axis < 3; ++axis) {
          const float gap = supports.points(table(row, column), axis) - queries.points(row, axis);
          distances(row, column) += gap * gap;
        }
      }
    }
    return distances;
  }

  Stack supports;
  Stack queries;
  double radius;
  int cap;
};

/// Padding stays.
Ints renumbered(Ints table, const std::function<int64_t(int32_t)>& number) {
  for (int32_t& entry : std::span(table.data(), table.size()))
    entry = entry < 0 ? entry : static_cast<int32_t>(number(entry));
  return table;
}

Ints with_sorted_rows(Ints table) {
  for (int64_t row = 0; row < table.rows(); ++row) std::sort(&table(row, 0), &table(row, 0) + table.cols());
  return table;
}

Ints padded_to(int64_t width, const RaggedNeighbors& ragged) {
  Ints table = Ints::Constant(ragged.offsets.rows() - 1, width, -1);
  for (int64_t row = 0; row < table.rows(); ++row) {
    const int64_t length = ragged.offsets(row + 1) - ragged.offsets(row);
    if (length > width) FAIL("row " << row << " has " << length << " neighbours");
    std::copy_n(ragged.indices.data() + ragged.offsets(row), length, &table(row, 0));
  }
  return table;
}

struct Sampling {
  explicit Sampling(Dice& dice)
      : stack(awkward_stack(dice, 600)),
        features(dice.floats(stack.points.rows(), dice.from(1, 20))),
        labels(dice.floats(stack.points.rows(), 1, 3).cast<int32_t>()),
        cell(dice.among({1e-3, 0.1, 0.25, 1.0, 30.0})) {}

  Subsampled<float> run(Context& context) const {
    return grid_subsample(context, view(stack.points), cell, {stack.lengths, view(features), view(labels)});
  }

  Stack stack;
  Floats features;
  Ints labels;
  double cell;
};

/// Each mean on its own, since one huge coordinate would excuse any error in the others.
void check_means(const Floats& found, const Floats& expected, double spread) {
  REQUIRE(found.size() == expected.size());
  for (int64_t i = 0; i < found.size(); ++i) {
    const double allowed = 1e-5 * spread + FLT_EPSILON * std::abs(expected(i));
    if (!(std::abs(found(i) - expected(i)) <= allowed))
      FAIL("mean " << i << " is " << found(i) << ", not " << expected(i));
  }
}

/// The three convolutions, with their inputs.
struct Layers {
  Layers(Dice& dice, const Search& search, Ints neighbors)
      : queries(search.queries.points),
        supports(search.supports.points),
        table(std::move(neighbors)),
        features(dice.floats(supports.rows(), dice.among({1, 3, 9, 32}))),
        kernel_points(dice.floats(dice.among({1, 4, 15}), 3, 0.7F)),
        weights(dice.floats(kernel_points.rows() * features.cols(), dice.among({1, 5, 32}))),
        depthwise_weights(dice.floats(kernel_points.rows(), features.cols())),
        offsets(dice.floats(queries.rows(), dice.from(3, 4) * kernel_points.rows())),
        options{static_cast<Influence>(dice.below(3)), static_cast<Aggregation>(dice.below(2))} {}

  std::array<Floats, 3> run(Context& context) const {
    constexpr double extent = 0.6;
    return {as_eigen(convolve(context, view(queries), view(supports), view(table), view(features),
                              view(kernel_points), view(weights), extent, options)),
            as_eigen(convolve_deformable(context, view(queries), view(supports), view(table), view(features),
                                         view(kernel_points), view(weights), view(offsets), extent, options)),
            as_eigen(convolve_depthwise(context, view(queries), view(supports), view(table), view(features),
                                        view(kernel_points), view(depthwise_weights), extent,
                                        {options.influence}))};
  }

  Floats queries;
  Floats supports;
  Ints table;
  Floats features;
  Floats kernel_points;
  Floats weights;
  Floats depthwise_weights;
  Floats offsets;
  ConvolveOptions options;
};

}  // namespace

TEST_CASE("searches equal brute force") {
  for_each_seed(30, [](Dice& dice) {
    const Search search(dice);
    const Floats& queries = search.queries.points;
    const Floats& supports = search.supports.points;
    const Ints capped = oracle::radius_search(queries, supports, search.radius, search.cap, search.options());
    const Ints nearest = oracle::knn_search(queries, supports, search.cap, search.options());
    const Ints padded = oracle::radius_search_padded(queries, supports, search.radius, search.options());
    const FarthestPointOptions sampling{search.supports.lengths};
    const Ints farthest =
        oracle::farthest_point_sample(supports, Lengths(sampling.lengths.size(), search.cap), sampling);
    const double widest = search.radius * dice.among({1, 3});
    on_every_device([&](Context& context) {
      check_equal(search.capped(context), capped);
      check_equal(search.nearest(context), nearest);
      check_equal(search.padded(context), padded);
      const auto ragged = [&](NeighborOrder order) {
        return padded_to(padded.cols(), radius_search_ragged(context, view(queries), view(supports),
                                                             search.radius, search.options(), order));
      };
      check_equal(ragged(NeighborOrder::nearest_first), padded);
      check_equal(with_sorted_rows(ragged(NeighborOrder::unsorted)), with_sorted_rows(padded));
      const SearchIndex index(context, view(supports), {search.supports.lengths, widest});
      const Lengths& lengths = search.queries.lengths;
      check_equal(as_eigen(index.radius_search(context, view(queries), search.radius, search.cap, lengths)),
                  capped);
      check_equal(as_eigen(index.knn_search(context, view(queries), search.cap, lengths)), nearest);
      check_equal(as_eigen(farthest_point_sample(context, view(supports), search.cap, sampling)), farthest);
    });
  });
}

TEST_CASE("subsampling equals brute force") {
  for_each_seed(30, [](Dice& dice) {
    const Sampling given(dice);
    const oracle::Cells expected = oracle::grid_subsample(given.stack.points, given.cell, given.stack.lengths,
                                                          given.features, given.labels);
    on_every_device([&](Context& context) {
      const Subsampled<float> found = given.run(context);
      REQUIRE(found.lengths == expected.lengths);
      check_equal(as_eigen(found.inverse), expected.inverse);
      check_equal(as_eigen(found.labels), expected.labels);
      check_means(as_eigen(found.points), expected.points.cast<float>(), given.cell);
      check_means(as_eigen(found.features), expected.features.cast<float>(), 2);
    });
  });
}

// A tie goes to the lower index, so another order may list, or keep, another of two equally distant supports.
TEST_CASE("searches follow a permutation, except among supports at one distance") {
  for_each_seed(20, [](Dice& dice) {
    const Search search(dice);
    const Order of_queries = shuffled_order(dice, search.queries.lengths);
    const Order of_supports = shuffled_order(dice, search.supports.lengths);
    Search other_queries = search;
    other_queries.queries.points = reordered(search.queries.points, of_queries);
    Search other_supports = search;
    other_supports.supports.points = reordered(search.supports.points, of_supports);
    const auto restored = [&](const Ints& table) {
      return renumbered(table, [&](int32_t row) { return of_supports[row]; });
    };
    on_every_backend([&](Context& context) {
      for (const auto run : {&Search::capped, &Search::nearest, &Search::padded}) {
        const Ints table = (search.*run)(context);
        check_equal((other_queries.*run)(context), reordered(table, of_queries));
        const Ints other = restored((other_supports.*run)(context));
        check_equal(search.squared_distances(other), search.squared_distances(table));
        if (run == &Search::padded) check_equal(with_sorted_rows(other), with_sorted_rows(table));
      }
    });
  });
}

// A mean adds its members in input order.
TEST_CASE("subsampling gives the same cells and labels in any order, and the same means but for rounding") {
  for_each_seed(30, [](Dice& dice) {
    const Sampling given(dice);
    const Order order = shuffled_order(dice, given.stack.lengths);
    Sampling other = given;
    other.stack.points = reordered(given.stack.points, order);
    other.features = reordered(given.features, order);
    other.labels = reordered(given.labels, order);
    on_every_backend([&](Context& context) {
      const Subsampled<float> expected = given.run(context);
      const Subsampled<float> found = other.run(context);
      REQUIRE(found.lengths == expected.lengths);
      check_equal(as_eigen(found.inverse), reordered<int32_t>(as_eigen(expected.inverse), order));
      check_equal(as_eigen(found.labels), Ints(as_eigen(expected.labels)));
      check_means(as_eigen(found.points), as_eigen(expected.points), given.cell);
      check_means(as_eigen(found.features), as_eigen(expected.features), 2);
    });
  });
}

TEST_CASE("convolutions follow a permutation of their queries and supports, to the bit") {
  for_each_seed(20, [](Dice& dice) {
    const Search search(dice);
    const Layers layers(
        dice, search,
        oracle::knn_search(search.queries.points, search.supports.points, search.cap, search.options()));
    const Order of_queries = shuffled_order(dice, {layers.queries.rows()});
    const Order of_supports = shuffled_order(dice, {layers.supports.rows()});
    const Order new_rows = inverse_of(of_supports);
    Layers other = layers;
    other.queries = reordered(layers.queries, of_queries);
    other.offsets = reordered(layers.offsets, of_queries);
    other.supports = reordered(layers.supports, of_supports);
    other.features = reordered(layers.features, of_supports);
    other.table = renumbered(reordered(layers.table, of_queries), [&](int32_t row) { return new_rows[row]; });
    on_every_backend([&](Context& context) {
      const std::array<Floats, 3> expected = layers.run(context);
      const std::array<Floats, 3> found = other.run(context);
      for (size_t layer = 0; layer < found.size(); ++layer) {
        CAPTURE(layer);
        check_equal(found[layer], reordered(expected[layer], of_queries));
      }
    });
  });
}

TEST_CASE("the searches of a batch are those of its clouds alone") {
  for_each_seed(20, [](Dice& dice) {
    const Search search(dice);
    on_every_backend([&](Context& context) {
      for (const auto run : {&Search::capped, &Search::nearest}) {
        const Ints together = (search.*run)(context);
        for (size_t cloud = 0; cloud < search.supports.lengths.size(); ++cloud) {
          const auto stacked = [start = search.supports.start(cloud)](int32_t row) { return start + row; };
          check_equal(renumbered((search.alone(cloud).*run)(context), stacked),
                      search.queries.part(together, cloud));
        }
      }
    });
  });
}

TEST_CASE("the cells of a batch are those of its clouds alone, to the bit") {
  for_each_seed(20, [](Dice& dice) {
    const Sampling given(dice);
    on_every_backend([&](Context& context) {
      const Subsampled<float> together = given.run(context);
      const Stack cells{as_eigen(together.points), together.lengths};
      for (size_t cloud = 0; cloud < cells.lengths.size(); ++cloud) {
        Sampling part = given;
        part.stack = {given.stack.part(given.stack.points, cloud)};
        part.features = given.stack.part(given.features, cloud);
        part.labels = given.stack.part(given.labels, cloud);
        const Subsampled<float> alone = part.run(context);
        check_equal(as_eigen(alone.points), cells.part(cells.points, cloud));
        check_equal(as_eigen(alone.features), cells.part<float>(as_eigen(together.features), cloud));
        check_equal(as_eigen(alone.labels), cells.part<int32_t>(as_eigen(together.labels), cloud));
      }
    });
  });
}

}  // namespace kpconv::test
