#include "census.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>
#include <utility>

#include <kpconv/training.hpp>

namespace kpconv::cli {
namespace {

using Point = std::array<double, 3>;

constexpr size_t max_squares = 1 << 16;
/// With fewer, squares are empty by chance and the area comes out too small.
constexpr size_t min_points_in_a_square = 8;
constexpr size_t patch_points = 1 << 20;
constexpr int highest_code = 65535;

/// The squares of a grid that hold a point. They double in size whenever there are too many.
class Footprint {
 public:
  void add(const Point& point) {
    if (squares_.empty()) corner_ = point;
    const Square square{std::floor((point[0] - corner_[0]) / side_),
                        std::floor((point[1] - corner_[1]) / side_)};
    if (square == last_) return;
    squares_.insert(last_ = square);
    while (squares_.size() > max_squares) coarsen();
  }

  /// Nothing if the points are too few to tell.
  std::optional<double> area(size_t points) {
    // The four squares round the corner never join.
    while (squares_.size() > 4 && squares_.size() * min_points_in_a_square > points && std::isfinite(side_))
      coarsen();
    if (squares_.size() <= 4 || !std::isfinite(side_ * side_)) return std::nullopt;
    return static_cast<double>(squares_.size()) * side_ * side_;
  }

 private:
  using Square = std::array<double, 2>;
  struct Hash {
    size_t operator()(const Square& square) const {
      return std::hash<double>()(square[0] * 0x1p20 + square[1]);
    }
  };

  void coarsen() {
    // Past the range of doubles, all squares are one.
    const auto half = [](double index) { return std::isfinite(index) ? std::floor(index / 2) : 0; };
    for (const Square& square : std::exchange(squares_, {}))
      squares_.insert({half(square[0]), half(square[1])});
    side_ *= 2;
    last_ = {NAN, NAN};
  }

  Point corner_{};
  double side_ = 0x1p-14;
  std::unordered_set<Square, Hash> squares_;
  Square last_{NAN, NAN};
};

/// Keeps the points in a square round a place, which shrinks whenever it holds too many.
class Patch {
 public:
  void add(const Point& point) {
    if (distance(point) >= reach_) return;
    points_.push_back(point);
    if (points_.size() < 2 * patch_points) return;
    // The first point may be a stray one, and the middle one of many seldom is.
    if (std::isinf(reach_)) centre_ = points_[patch_points];
    std::nth_element(points_.begin(), points_.begin() + patch_points, points_.end(),
                     [&](const Point& a, const Point& b) { return distance(a) < distance(b); });
    reach_ = distance(points_[patch_points]);
    points_.resize(patch_points);
  }

  View<const double> points() const {
    return {reinterpret_cast<const double*>(points_.data()), std::ssize(points_), 3};
  }

 private:
  double distance(const Point& point) const {
    return std::max(std::abs(point[0] - centre_[0]), std::abs(point[1] - centre_[1]));
  }

  Point centre_{};
  double reach_ = HUGE_VAL;
  std::vector<Point> points_;
};

}  // namespace

Census take_census(Context& context, CloudReader& reader) {
  Census census;
  const Units units = reader.header().units();
  Footprint footprint;
  Patch patch;
  std::vector<std::int64_t> of_code(highest_code + 2);
  while (const std::optional<Cloud> batch = reader.next()) {
    const View<const double> points = batch->points();
    for (std::int64_t row = 0; row < points.rows; ++row) {
      const Point point{points(row, 0), points(row, 1), points(row, 2)};
      if (!std::isfinite(point[0]) || !std::isfinite(point[1]) || !std::isfinite(point[2])) continue;
      ++census.finite_points;
      Bounds& bounds = census.bounds ? *census.bounds : census.bounds.emplace(Bounds{point, point});
      for (int axis = 0; axis < 3; ++axis) {
        bounds.min[axis] = std::min(bounds.min[axis], point[axis]);
        bounds.max[axis] = std::max(bounds.max[axis], point[axis]);
      }
      if (units.degrees) continue;
      const Point metres{point[0] * units.horizontal, point[1] * units.horizontal, point[2] * units.vertical};
      footprint.add(metres);
      patch.add(metres);
    }
    if (batch->class_field().empty()) continue;
    for (const double code : batch->field(batch->class_field())) {
      if (code >= -1 && code <= highest_code && code == std::trunc(code))
        ++of_code[static_cast<size_t>(code + 1)];
    }
  }
  for (int code = -1; code <= highest_code; ++code) {
    if (of_code[code + 1] != 0) census.classes[code] = of_code[code + 1];
  }
  if (const std::optional<double> area = footprint.area(census.finite_points))
    census.density = static_cast<double>(census.finite_points) / *area;
  if (patch.points().rows > 1) census.cell = suggest_cell(context, patch.points());
  return census;
}

}  // namespace kpconv::cli
