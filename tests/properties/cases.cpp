#include "properties/cases.hpp"

#include <cfloat>
#include <numeric>

#include "support/catch.hpp"

namespace kpconv::test {
namespace {

enum class Shape { scatter, line, plane, lattice, copies, one_place, core };

Floats awkward_cloud(Dice& dice, int count) {
  const auto shape = static_cast<Shape>(dice.below(7));
  const float step = dice.among({0.1F, 0.25F, 1.0F});
  const float offset = dice.among({0.0F, 0.0F, -4096.0F, 5e5F, 5e6F});
  const int axis = dice.from(0, 2);
  const bool has_strays = dice.one_in(3);
  Floats points = dice.floats(count, 3, 2);
  for (int row = 0; row < count; ++row) {
    const int earlier = shape == Shape::one_place ? 0 : dice.from(0, row);
    const bool is_copy =
        earlier < row && (shape == Shape::one_place || (shape == Shape::copies && row % 4 > 0));
    for (int column = 0; column < 3; ++column) {
      float& value = points(row, column);
      if ((shape == Shape::line && column != axis) || (shape == Shape::plane && column == axis)) value = step;
      if (shape == Shape::lattice) value = std::round(value / step) * step;
      if (shape == Shape::core && row % 3 > 0) value *= 1e-3F;
      if (column < 2 && offset != 0) value += offset;
      if (is_copy) value = points(earlier, column);
    }
    if (has_strays && dice.one_in(16)) {
      const float stray = dice.among({NAN, INFINITY, -INFINITY, 1e4F, -1e12F, 1e30F, FLT_MAX});
      points(row, dice.from(0, 2)) = stray;
    }
  }
  return points;
}

void add(Stack& stack, const Floats& cloud) {
  stack.points.conservativeResize(stack.points.rows() + cloud.rows(), 3);
  stack.points.bottomRows(cloud.rows()) = cloud;
  stack.lengths.push_back(cloud.rows());
}

}  // namespace

Floats Dice::floats(int64_t rows, int64_t cols, float reach) {
  Floats values(rows, cols);
  for (float& value : std::span(values.data(), values.size()))
    value = reach * static_cast<float>(2 * uniform() - 1);
  return values;
}

void for_each_seed(uint64_t count, const std::function<void(Dice&)>& check) {
  uint64_t first = 0;
  uint64_t last = count - 1;
  if (const char* const given = std::getenv("KPCONV_TEST_SEEDS")) {
    const std::string range = given;
    first = std::stoull(range);
    last = std::stoull(range.substr(range.find('-') + 1));
  }
  REQUIRE(first <= last);
  for (uint64_t seed = first; seed <= last; ++seed) {
    INFO("KPCONV_TEST_SEEDS=" << seed);
    Dice dice(seed);
    check(dice);
  }
}

int64_t Stack::start(size_t cloud) const {
  return std::reduce(lengths.begin(), lengths.begin() + static_cast<int64_t>(cloud));
}

Stack awkward_stack(Dice& dice, int maximum) {
  Stack stack;
  for (int clouds = dice.from(1, 4); clouds > 0; --clouds)
    add(stack, awkward_cloud(dice, dice.from(0, dice.among({0, 3, maximum / 8, maximum, maximum}))));
  return stack;
}

Stack queries_for(Dice& dice, const Stack& supports) {
  if (dice.one_in(3)) return supports;
  Stack queries;
  for (size_t cloud = 0; cloud < supports.lengths.size(); ++cloud) {
    const Floats own = supports.part(supports.points, cloud);
    const float reach = dice.among({0.0F, 0.3F, 5.0F});
    Floats points = dice.floats(dice.one_in(5) ? 0 : dice.from(1, 100), 3, reach);
    for (int64_t row = 0; row < points.rows() && own.rows() > 0; ++row)
      points.row(row) += own.row(dice.below(own.rows()));
    add(queries, points);
  }
  return queries;
}

Order shuffled_order(Dice& dice, const Lengths& lengths) {
  Order order;
  for (const int64_t length : lengths) {
    const int64_t start = std::ssize(order);
    for (int64_t taken = 0; taken < length; ++taken) {
      order.push_back(static_cast<int32_t>(start + taken));
      std::swap(order.back(), order[start + dice.below(taken + 1)]);
    }
  }
  return order;
}

Order inverse_of(const Order& order) {
  Order inverse(order.size());
  for (int32_t row = 0; row < std::ssize(order); ++row) inverse[order[row]] = row;
  return inverse;
}

}  // namespace kpconv::test
