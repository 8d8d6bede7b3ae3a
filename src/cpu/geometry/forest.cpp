#include "cpu/geometry/forest.hpp"

#include <nanoflann.hpp>

#include <algorithm>
#include <cfloat>

#include "cpu/geometry/grid.hpp"
#include "cpu/geometry/sort.hpp"
#include "cpu/geometry/z_order.hpp"
#include "cpu/tuning.hpp"

namespace kpconv::cpu {
namespace {

/// Stands for a squared distance that overflows a float: nanoflann would pass over an infinite one.
constexpr double overflowed = 1e300;

float squared_distance(const Point& from, const Point& to) {
  const Point step{to[0] - from[0], to[1] - from[1], to[2] - from[2]};
  return (step[0] * step[0] + step[1] * step[1]) + step[2] * step[2];
}

/// Distinct positions, each with the ascending ids of the points there. A tree that held every copy would
/// have to visit them all to break their tie.
struct Places {
  /// `indices` picks from `set`, and is ascending among the copies of a position.
  Places(const Workspace& work, const PointSet& set, std::span<const int32_t> indices)
      : points(work.allocate<Point>(std::ssize(indices))),
        starts(work.allocate<int32_t>(std::ssize(indices) + 1)),
        ids(work.allocate<int32_t>(std::ssize(indices))) {
    auto items = work.allocate<uint64_t>(ids.rows());
    for (int64_t i = 0; i < items.rows(); ++i) {
      items(i) = uint64_t{hash_of(set.point(indices[i]))} << 32 | static_cast<uint32_t>(indices[i]);
    }
    sort_items(work, items, 32, 32);
    for (int64_t i = 0; i < items.rows(); ++i) {
      const auto index = static_cast<int32_t>(items(i));
      ids(i) = set.id(index);
      // Bits, not values: -0 and 0 have different hashes, so their ids would not ascend.
      const Point point = set.point(index);
      using Bits = std::array<uint32_t, 3>;
      if (size > 0 && std::bit_cast<Bits>(point) == std::bit_cast<Bits>(points(size - 1))) continue;
      points(size) = point;
      starts(size++) = static_cast<int32_t>(i);
    }
    starts(size) = static_cast<int32_t>(ids.rows());
  }

  // What nanoflann asks for.
  size_t kdtree_get_point_count() const { return size; }
  double kdtree_get_pt(size_t place, size_t axis) const { return points.data()[place][axis]; }
  template <class Box>
  bool kdtree_get_bbox(Box& /*box*/) const {
    return false;
  }

  Array<Point> points;
  Array<int32_t> starts;
  Array<int32_t> ids;
  int64_t size = 0;
};

/// Distances to points are rounded as on every device. The bounds of branches are in double.
struct Metric {
  using ElementType = double;
  using DistanceType = double;

  explicit Metric(const Places& source) : places(source) {}

  double evalMetric(const double* query, uint32_t place, size_t /*axes*/) const {
    const Point from{static_cast<float>(query[0]), static_cast<float>(query[1]),
                     static_cast<float>(query[2])};
    return std::min<double>(squared_distance(from, places.points(place)), overflowed);
  }
  double accum_dist(double from, double to, size_t /*axis*/) const { return (to - from) * (to - from); }

  const Places& places;
};

/// The lowest neighbour keys so far, in a heap: nanoflann's own result sets break ties by the order of
/// visits.
class Nearest {
 public:
  using DistanceType = double;
  using IndexType = uint32_t;

  Nearest(uint64_t* keys, int64_t count) : keys_(keys), count_(count) {}

  void read_from(const Places& places) { places_ = &places; }

  void write_to(std::span<int32_t> row) {
    std::sort(keys_, keys_ + size_);
    std::fill(std::transform(keys_, keys_ + size_, row.begin(), id_of), row.end(), -1);
  }

  // What nanoflann asks for.
  bool full() const { return size_ == count_; }
  size_t size() const { return size_; }
  double worstDist() const { return reach_; }
  void sort() {}

  bool addPoint(double distance, uint32_t place) {
    const float squared = distance == overflowed ? INFINITY : static_cast<float>(distance);
    for (int32_t i = places_->starts(place); i < places_->starts(place + 1); ++i) {
      const uint64_t key = neighbor_key(squared, places_->ids(i));
      if (full()) {
        if (key > keys_[0]) break;
        std::pop_heap(keys_, keys_ + size_--);
      }
      keys_[size_++] = key;
      std::push_heap(keys_, keys_ + size_);
    }
    // The margin lets in ties, and every point that rounding brings as near.
    if (full()) reach_ = squared_distance_of(keys_[0]) * (1 + 1e-6) + 4.0 * FLT_TRUE_MIN;
    return true;
  }

 private:
  const Places* places_ = nullptr;
  uint64_t* keys_;
  int64_t count_;
  int64_t size_ = 0;
  double reach_ = INFINITY;
};

}  // namespace

class Forest::Tree {
 public:
  Tree(const Workspace& work, const PointSet& set, std::span<const int32_t> indices)
      : places_(work, set, indices),
        box_(bounds_of(work, {places_.points(0).data(), places_.size, 3})),
        tree_(3, places_, nanoflann::KDTreeSingleIndexAdaptorParams(tuning::tree_leaf_points)) {}

  /// No point of the tree is nearer.
  float squared_distance_to(const Point& query) const {
    Point nearest;
    for (int axis = 0; axis < 3; ++axis)
      nearest[axis] = std::clamp(query[axis], box_.low[axis], box_.high[axis]);
    return squared_distance(query, nearest);
  }

  void search(const Point& query, Nearest& nearest) const {
    const std::array<double, 3> wide{query[0], query[1], query[2]};
    nearest.read_from(places_);
    tree_.findNeighbors(nearest, wide.data(), {});
  }

 private:
  Places places_;
  Bounds box_;
  nanoflann::KDTreeSingleIndexAdaptor<Metric, Places, 3, uint32_t> tree_;
};

Forest::Forest(const Workspace& work, const PointSet& supports) : work_(work) {
  const Array<int32_t> order = z_order(work, supports);
  const int64_t grain = std::max(tuning::light_grain, divide_up(order.rows(), work.threads.count()));
  trees_.resize(divide_up(order.rows(), grain));
  work.threads.parallel_for(order.rows(), grain, [&](Chunk chunk) {
    trees_[chunk.index] = std::make_unique<Tree>(
        work, supports, std::span(order.data() + chunk.begin, order.data() + chunk.end));
  });
}

Forest::~Forest() = default;

void Forest::find_nearest(const PointSet& queries, View<int32_t> table) const {
  work_.threads.parallel_for(queries.size(), tuning::heavy_grain, [&](Chunk chunk) {
    auto keys = work_.allocate<uint64_t>(table.cols);
    auto visits = work_.allocate<uint64_t>(std::ssize(trees_));
    for (int64_t i = chunk.begin; i < chunk.end; ++i) {
      const Point query = queries.point(i);
      Nearest nearest(keys.data(), table.cols);
      if (is_finite(query)) {
        for (int32_t tree = 0; tree < visits.rows(); ++tree) {
          visits(tree) = neighbor_key(trees_[tree]->squared_distance_to(query), tree);
        }
        for (uint64_t* visit = visits.begin(); visit != visits.end(); ++visit) {
          std::iter_swap(visit, std::min_element(visit, visits.end()));
          if (squared_distance_of(*visit) > nearest.worstDist()) break;
          trees_[id_of(*visit)]->search(query, nearest);
        }
      }
      nearest.write_to({table.row(queries.id(i)), static_cast<size_t>(table.cols)});
    }
  });
}

}  // namespace kpconv::cpu
