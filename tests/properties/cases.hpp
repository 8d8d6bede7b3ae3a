#pragma once

/// Generated cases. In one build, each follows from its seed alone.

#include <functional>
#include <vector>

#include "core/random.hpp"
#include "operators/matrices.hpp"

namespace kpconv::test {

class Dice : public Random {
 public:
  using Random::Random;

  bool one_in(int64_t count) { return below(count) == 0; }
  int from(int low, int high) { return low + static_cast<int>(below(high - low + 1)); }

  template <class T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  /// Uniform in `[-reach, reach]`.
  Floats floats(int64_t rows, int64_t cols, float reach = 1);
};

/// Runs `check` with the seeds below `count`. The variable KPCONV_TEST_SEEDS names others: "0-9999", or "17".
void for_each_seed(uint64_t count, const std::function<void(Dice&)>& check);

/// Stacked clouds.
struct Stack {
  Floats points = Floats(0, 3);
  Lengths lengths;

  int64_t start(size_t cloud) const;
  /// A cloud's rows of a matrix that has one for each point.
  template <class T>
  RowMatrix<T> part(const RowMatrix<T>& rows, size_t cloud) const {
    return rows.middleRows(start(cloud), lengths[cloud]);
  }
};

/// One to four clouds, about 4 across, of up to `maximum` points: empty ones, lines, planes, lattices and
/// heaps of copies, some far from the origin, and some with points that are huge or not finite.
Stack awkward_stack(Dice& dice, int maximum);

/// Queries for those clouds: their own points, or some of them and points nearby.
Stack queries_for(Dice& dice, const Stack& supports);

/// Row i of a reordered matrix is row `order[i]` of the original.
using Order = std::vector<int32_t>;

/// Keeps each point in its cloud.
Order shuffled_order(Dice& dice, const Lengths& lengths);
Order inverse_of(const Order& order);

template <class T>
RowMatrix<T> reordered(const RowMatrix<T>& rows, const Order& order) {
  RowMatrix<T> result(rows.rows(), rows.cols());
  for (int64_t row = 0; row < rows.rows(); ++row)
    std::copy_n(rows.data() + order[row] * rows.cols(), rows.cols(), result.data() + row * rows.cols());
  return result;
}

}  // namespace kpconv::test
