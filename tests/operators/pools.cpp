/// The back ends' reversed tables, pooling by cell, and gradients of pooling.

#include <numeric>

#include "operators/devices.hpp"
#include "operators/layer_oracle.hpp"
#include "operators/placed.hpp"

namespace kpconv::test {
namespace {

using oracle::in_double;

void check_reversed(Context& context, const Ints& entries, int64_t supports, int64_t gap) {
  std::vector<std::vector<int32_t>> readers(supports);
  for (int32_t row = 0; row < entries.rows(); ++row) {
    for (int64_t i = 0; i < entries.cols(); ++i) {
      if (entries(row, i) >= 0 && entries(row, i) < supports) readers[entries(row, i)].push_back(row);
    }
  }
  std::vector<int32_t> members;
  std::vector<int32_t> starts{0};
  for (const std::vector<int32_t>& own : readers) {
    members.insert(members.end(), own.begin(), own.end());
    starts.push_back(static_cast<int32_t>(members.size()));
  }

  const Cells cells = backend_of(context).indexing->reverse_table({*Placed(context, entries, gap), supports});
  const auto begins_with = [&](const Array<int32_t>& found, const std::vector<int32_t>& expected) {
    REQUIRE(found.size() >= std::ssize(expected));
    const View<const int32_t> front(found.data(), std::ssize(expected), 1, found.memory());
    return download(backend_of(context), front) == expected;
  };
  CHECK(cells.count == supports);
  CHECK(begins_with(cells.starts, starts));
  CHECK(begins_with(cells.members, members));
}

/// Few distinct values, zero among them and most below it, so that there are ties and padding often wins.
Floats with_ties(int64_t rows, int64_t channels) {
  return (random_floats(rows, channels, 3, 1).array() - 1.5F).round();
}

struct CellCase {
  CellCase(int64_t rows, int32_t cell_count, int64_t channels, Reduction how)
      : reduction(how),
        features(with_ties(rows, channels)),
        cell_of_rows(random_table(rows, 1, cell_count, 2)),
        gradient(random_floats(cell_count, channels, 1, 3)),
        pooled(oracle::pool_cells(in_double(features), cell_of_rows, cell_count, how)),
        spread(oracle::pool_cells_backward(in_double(features), cell_of_rows, how, in_double(gradient))) {}

  std::vector<Floats> run(Context& context, Layout layout) const {
    Backend& backend = backend_of(context);
    Placed values(context, features, layout.gap);
    Placed inverse(context, cell_of_rows, layout.gap);
    const Cells cells = backend.indexing->reverse_table({*inverse, gradient.rows()});
    Result forward(context, pooled, layout);
    backend.pooling->pool_cells({cells, reduction, *values, forward.target()});
    Result backward(context, spread, layout);
    backend.pooling->pool_cells_backward({cells, *inverse, reduction,
                                          reduction == Reduction::max ? *values : View<float>(),
                                          *Placed(context, gradient, layout.gap), backward.target()});
    return {forward.check(), backward.check()};
  }

  Reduction reduction;
  Floats features;
  Ints cell_of_rows;
  Floats gradient;
  Doubles pooled;
  Doubles spread;
};

struct MaxPoolCase {
  MaxPoolCase(int64_t rows, int64_t width, int32_t supports, int64_t channels, Padding how)
      : padding(how),
        features(with_ties(supports, channels)),
        entries(random_table(rows, width, supports, 2)),
        gradient(random_floats(rows, channels, 1, 3)),
        expected(oracle::max_pool_backward(in_double(features), entries, how, in_double(gradient))) {}

  std::vector<Floats> run(Context& context, Layout layout) const {
    Backend& backend = backend_of(context);
    Placed neighbors(context, entries, layout.gap);
    Result out(context, expected, layout);
    backend.pooling->max_pool_backward({*Placed(context, features, layout.gap), *neighbors,
                                        backend.indexing->reverse_table({*neighbors, features.rows()}),
                                        padding, *Placed(context, gradient, layout.gap), out.target()});
    return {out.check()};
  }

  Padding padding;
  Floats features;
  Ints entries;
  Floats gradient;
  Doubles expected;
};

template <class Case>
void check_everywhere(const Case& test) {
  on_every_device([&](Context& context) {
    for (const Layout layout : layouts) test.run(context, layout);
  });
}

void check_cells(int64_t rows, int32_t cells, int64_t channels) {
  for (const Reduction reduction : {Reduction::sum, Reduction::mean, Reduction::max}) {
    CAPTURE(rows, cells, channels, reduction);
    check_everywhere(CellCase(rows, cells, channels, reduction));
  }
}

void check_max_pool(int64_t rows, int64_t width, int32_t supports, int64_t channels) {
  for (const Padding padding : {Padding::zero, Padding::ignored}) {
    CAPTURE(rows, width, supports, channels, padding);
    check_everywhere(MaxPoolCase(rows, width, supports, channels, padding));
  }
}

void check_average(const Lengths& lengths, int64_t channels) {
  const Floats gradient = random_floats(std::ssize(lengths), channels, 1, 1);
  const Doubles expected = oracle::global_average_backward(lengths, in_double(gradient));
  std::vector<int64_t> starts{0};
  std::partial_sum(lengths.begin(), lengths.end(), std::back_inserter(starts));
  on_every_device([&](Context& context) {
    for (const Layout layout : layouts) {
      Result out(context, expected, layout);
      backend_of(context).pooling->global_average_backward(
          {*Placed(context, gradient, layout.gap), starts, out.target()});
      out.check();
    }
  });
}

}  // namespace

TEST_CASE("reverse_table: readers ascend, with repeats and without padding") {
  on_every_backend([](Context& context) {
    check_reversed(context, table({{2, 2, -1}, {4, 0, 2}, {-7, 9, 0}}), 4, 0);
    check_reversed(context, random_table(23, 11, 17, 1), 17, 3);
    check_reversed(context, Ints(0, 3), 5, 0);
    check_reversed(context, table({{-1, 0}}), 0, 0);
  });
}

TEST_CASE("reverse_table: long tables, crowded supports and unread ones", "[large]") {
  for (const auto& [width, supports] : {std::pair{9, 20000}, {20, 3}, {1, 70000}}) {
    const Ints entries = random_table(9001, width, supports, 1);
    const auto check = [&, count = supports](Context& context) {
      check_reversed(context, entries, count, 1);
    };
    on_every_backend(check);
    on_several_thread_counts(check);
  }
}

TEST_CASE("pool_cells: equals the oracle, with ties, empty cells and rows in none") {
  check_cells(23, 9, 5);
  check_cells(0, 2, 3);
}

TEST_CASE("pool_cells: equals the oracle at every width", "[large]") {
  check_cells(1, 1, 1);
  for (const int64_t channels : {1, 8, 29, 64, 300}) check_cells(30000 / channels, 7000 / channels, channels);
  check_cells(5000, 2, 8);
}

TEST_CASE("max_pool_backward: equals the oracle, with ties, repeats and padding") {
  check_max_pool(15, 5, 9, 6);
  check_max_pool(0, 2, 3, 2);
}

TEST_CASE("max_pool_backward: equals the oracle at every width", "[large]") {
  check_max_pool(1, 1, 1, 1);
  for (const int64_t channels : {1, 8, 29, 64, 300})
    check_max_pool(4000 / channels, 21, 12000 / channels, channels);
  check_max_pool(5, 700, 300, 8);
}

TEST_CASE("global_average_backward: equals the oracle, with empty clouds") {
  check_average({0, 7, 0, 0, 1, 12, 0}, 5);
  check_average({0}, 2);
}

TEST_CASE("global_average_backward: long clouds", "[large]") { check_average({3000, 0, 1, 1500}, 27); }

TEST_CASE("pooling: threads change no bit", "[large]") {
  const CellCase cells(9000, 2000, 24, Reduction::mean);
  check_same_on_any_threads([&](Context& context) { return cells.run(context, {}); });
  const MaxPoolCase maxima(3000, 12, 2000, 24, Padding::zero);
  check_same_on_any_threads([&](Context& context) { return maxima.run(context, {}); });
}

}  // namespace kpconv::test
