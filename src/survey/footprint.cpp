#include "survey/footprint.hpp"

#include "core/random.hpp"
#include "io/cloud_data.hpp"
#include "label/existing_classes.hpp"

namespace kpconv::survey {
namespace {

constexpr size_t max_squares = 2048;
constexpr size_t max_classes = 256;
constexpr size_t fixed_numbers = 7;

// In the model's cells.
constexpr double square_side = 8;
constexpr double misfit = 2;
constexpr double tall = 8;

// In seconds.
constexpr double longest_survey = 9 * io::seconds_in_week;

using Square = Footprint::Square;
using Pair = std::array<Square, 2>;

/// The sampled squares in the box that both files reach.
struct Overlap {
  Overlap(const Footprint& a, const Footprint& b) {
    uint32_t limit = std::numeric_limits<uint32_t>::max();
    for (const Footprint* sample : {&a, &b}) {
      if (sample->squares.size() == max_squares) limit = std::min(limit, sample->squares.rbegin()->first);
    }
    for (const Footprint* sample : {&a, &b}) {
      const auto inside = std::ranges::count_if(sample->squares, [&](const auto& entry) {
        const Square& square = entry.second;
        return entry.first <= limit && a.box.holds(square.x, square.y) && b.box.holds(square.x, square.y);
      });
      fuller = std::max(fuller, static_cast<double>(inside));
    }
    for (const auto& [hash, square] : a.squares) {
      const auto other = b.squares.find(hash);
      if (hash <= limit && other != b.squares.end()) common.push_back({square, other->second});
    }
  }

  template <class Test>
  double share(const Test& test) const {
    return static_cast<double>(std::ranges::count_if(common, test)) / static_cast<double>(common.size());
  }

  std::vector<Pair> common;
  double fuller = 0;  ///< The squares of the file that has more.
};

bool have_a_class_each(const Footprint& a, const Footprint& b) {
  const auto is_classified = [](const Footprint& file) {
    return !file.classes.empty() && *file.classes.begin() > 0;
  };
  return is_classified(a) && is_classified(b) &&
         std::ranges::none_of(a.classes, [&](int32_t code) { return b.classes.contains(code); });
}

}  // namespace

void Footprint::add(const Cloud& batch, View<const double> points, double cell) {
  const double side = square_side * cell;
  for (int64_t row = 0; row < points.rows; ++row) {
    box.include(points(row, 0), points(row, 1));
    const Place place = place_of(points(row, 0), points(row, 1), side);
    const auto hash = static_cast<uint32_t>(hash_of(place));
    if (squares.size() == max_squares && hash > squares.rbegin()->first) continue;
    const Box own = GridSquare{place, side}.box();
    const double z = points(row, 2);
    Square& square = squares.try_emplace(hash, Square{own.centre(0), own.centre(1), z, z}).first->second;
    square.low = std::min(square.low, z);
    square.high = std::max(square.high, z);
    if (squares.size() > max_squares) squares.erase(std::prev(squares.end()));
  }
  count += static_cast<double>(points.rows);
  for (const int32_t code : classes_of(batch)) {
    if (classes.size() < max_classes) classes.insert(code);
  }
  // Seconds of a week do not say which week.
  const double last = batch.has_field("gps_time") ? batch.field("gps_time").back() : 0;
  if (std::isfinite(last) && std::abs(last) > io::seconds_in_week) time = last;
}

std::vector<double> Footprint::as_numbers() const {
  std::vector<double> numbers{
      box.low[0], box.low[1], box.high[0], box.high[1], count, time, static_cast<double>(classes.size())};
  numbers.insert(numbers.end(), classes.begin(), classes.end());
  for (const auto& [hash, square] : squares)
    numbers.insert(numbers.end(), {static_cast<double>(hash), square.x, square.y, square.low, square.high});
  return numbers;
}

Footprint Footprint::of_numbers(std::span<const double> numbers) {
  if (numbers.size() < fixed_numbers) return {};
  Footprint footprint{
      .box = {{numbers[0], numbers[1]}, {numbers[2], numbers[3]}}, .count = numbers[4], .time = numbers[5]};
  size_t at = fixed_numbers;
  for (; at < numbers.size() && static_cast<double>(at - fixed_numbers) < numbers[6]; ++at)
    footprint.classes.insert(static_cast<int32_t>(std::llround(numbers[at])));
  for (; at + 5 <= numbers.size(); at += 5) {
    footprint.squares[static_cast<uint32_t>(std::llround(numbers[at]))] = {numbers[at + 1], numbers[at + 2],
                                                                           numbers[at + 3], numbers[at + 4]};
  }
  return footprint;
}

bool may_be_rivals(const Box& a, const Box& b, double cell) { return a.overlaps(b, square_side * cell); }

bool are_rivals(const Footprint& a, const Footprint& b, double cell) {
  const Overlap overlap(a, b);
  const auto common = static_cast<double>(overlap.common.size());
  // Neighbours share the squares on their border.
  if (!may_be_rivals(a.box, b.box, cell) || common < std::max(1.0, overlap.fuller / 10)) return false;
  if (a.time != 0 && b.time != 0 && std::abs(a.time - b.time) > longest_survey) return true;
  const auto is_copy = [&](const Pair& pair) {
    return std::abs(pair[0].low - pair[1].low) + std::abs(pair[0].high - pair[1].high) < cell / 50;
  };
  if (a.count == b.count && common >= overlap.fuller && overlap.share(is_copy) == 1 &&
      a.squares.size() == b.squares.size())
    return true;
  if (have_a_class_each(a, b)) return false;

  std::vector<double> rises;
  for (const auto& [first, second] : overlap.common) rises.push_back(second.low - first.low);
  std::ranges::sort(rises);
  const double rise = rises[rises.size() / 2];
  const auto is_tall = [&](const Square& square) { return square.high - square.low > tall * cell; };
  const double with_things =
      overlap.share([&](const Pair& pair) { return is_tall(pair[0]) || is_tall(pair[1]); });
  const double with_same_things = overlap.share([&](const Pair& pair) {
    return (is_tall(pair[0]) || is_tall(pair[1])) &&
           std::abs(pair[1].high - pair[0].high - rise) < tall * cell;
  });
  const bool has_things = with_things * common >= 5;
  const bool things_agree = with_same_things > with_things / 2;
  const bool floors_fit = overlap.share([&](const Pair& pair) {
    return std::abs(pair[1].low - pair[0].low - rise) < misfit * cell;
  }) > 0.5;
  const bool shifted = std::abs(rise) > misfit * cell;
  if (shifted && floors_fit && has_things && things_agree) return true;

  // Roofs or trees alone leave much of the ground uncovered, and a forest stands on bare ground.
  if (common < 0.6 * overlap.fuller) return false;
  for (const int under : {0, 1}) {
    const auto is_bare = [&](const Pair& pair) {
      return !is_tall(pair[under]) && pair[1 - under].low > pair[under].low - misfit * cell;
    };
    if (with_things > 0.4 && overlap.share(is_bare) > 0.95) return false;
  }
  return shifted || !floors_fit || (has_things && !things_agree);
}

}  // namespace kpconv::survey
