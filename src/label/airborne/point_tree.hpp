#pragma once

#include <nanoflann.hpp>

#include "label/scan.hpp"

namespace kpconv::airborne {

inline Position cross(const Position& a, const Position& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}
inline double dot(const Position& a, const Position& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
inline double length(const Position& a) { return std::sqrt(dot(a, a)); }

/// Finds neighbours over the first `Axes` axes, among a few points that outlive it.
template <int Axes>
class PointTree {
 public:
  explicit PointTree(const std::vector<Position>& points)
      : source_{points}, tree_(Axes, source_, {leaf_points}) {}

  /// From `own` to its nearest points, the nearest first. If there are too few, the rest are 0.
  template <size_t Count>
  std::array<Position, Count> offsets(const Position& own) const {
    std::array<uint32_t, Count> found{};
    std::array<double, Count> squares{};
    std::array<Position, Count> result{};
    const size_t count = tree_.knnSearch(own.data(), Count, found.data(), squares.data());
    for (size_t slot = 0; slot < count; ++slot)
      std::ranges::transform(source_.points[found[slot]], own, result[slot].begin(), std::minus());
    return result;
  }

 private:
  /// Few queries follow, so a shallow tree is soonest.
  static constexpr size_t leaf_points = 64;

  struct Source {
    size_t kdtree_get_point_count() const { return points.size(); }
    double kdtree_get_pt(size_t index, size_t axis) const { return points[index][axis]; }
    template <class Bounds>
    bool kdtree_get_bbox(Bounds& /*bounds*/) const {
      return false;
    }

    const std::vector<Position>& points;
  };

  Source source_;
  nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<double, Source>, Source, Axes, uint32_t>
      tree_;
};

}  // namespace kpconv::airborne
