#pragma once

/// The vector loops of subsampling and search. Each runs on one thread.

#include <algorithm>
#include <array>
#include <cmath>

#include "cpu/geometry/point_set.hpp"

namespace kpconv::cpu {

/// The box round a cloud's finite points.
struct Bounds {
  std::array<float, 3> low{INFINITY, INFINITY, INFINITY};
  std::array<float, 3> high{-INFINITY, -INFINITY, -INFINITY};
  int64_t finite = 0;
};

/// How cells get keys: `(x * size[1] + y) * size[2] + z`, with each axis counted from `first`. A point that
/// is not finite gets the key after the last.
struct Lattice {
  double inverse_cell = 0;
  std::array<double, 3> first{};
  std::array<double, 3> size{};
  /// For a search only. An axis is folded back on itself every `period / 2` cells: that bounds the keys
  /// whatever the extent, keeps adjacent cells adjacent, and costs only some false candidates.
  std::array<double, 3> period{};
  int index_bits = 0;

  double keys() const { return size[0] * size[1] * size[2]; }
};

/// Finite points sorted by cell. All arrays have `vector_slack` spare elements.
struct Grid {
  int64_t size = 0;
  int64_t cells = 0;
  Array<float> coordinates;  ///< A row for each axis.
  Array<int32_t> ids;        ///< What the caller calls each point.
  Array<int64_t> keys;       ///< Ascending, then the largest integer.
  Array<int32_t> starts;     ///< Each cell's first point, then `size`.

  Point point(int64_t i) const { return {coordinates(0, i), coordinates(1, i), coordinates(2, i)}; }

  int64_t cell_of(int64_t point) const {
    return std::upper_bound(starts.data(), starts.data() + cells, point) - starts.data() - 1;
  }
};

enum class RowKind {
  capped,  ///< The nearest that fit, then padding.
  full,    ///< The same, but a row that would need padding is left out.
  ragged,  ///< All neighbours.
  count,   ///< Their number.
};

/// Where a search writes.
struct Rows {
  RowKind kind = RowKind::capped;
  RowOrder order = RowOrder::any;
  View<int32_t> out;                 ///< A row for each query id,
  const int64_t* offsets = nullptr;  ///< or one column that these cut into ragged rows.

  std::span<int32_t> of(int32_t id) const {
    if (kind == RowKind::ragged) return {out.data + offsets[id], out.data + offsets[id + 1]};
    return {out.row(id), static_cast<size_t>(out.cols)};
  }
};

struct Sweep {
  const Workspace& work;
  const Grid& queries;
  const Grid& supports;
  std::array<int64_t, 9>
      column_offsets;  ///< From a cell's key to those of the cells beside it, at its height.
  float squared_radius;
  Rows rows;
  int64_t max_candidates;  ///< The queries of a cell with more are left out,
  uint8_t* crowded;        ///< and the cell is marked here.
  uint8_t* unfilled;       ///< Marks each sorted query whose row is not full, with `RowKind::full`.
};

/// Orders neighbours by squared distance, then by id: floats that are not negative order as their bits do.
inline uint64_t neighbor_key(float squared_distance, int32_t id) {
  return uint64_t{std::bit_cast<uint32_t>(squared_distance)} << 32 | static_cast<uint32_t>(id);
}
inline float squared_distance_of(uint64_t key) {
  return std::bit_cast<float>(static_cast<uint32_t>(key >> 32));
}
inline int32_t id_of(uint64_t key) { return static_cast<int32_t>(key); }

constexpr int64_t scan_room(int64_t count) { return 2 * count + 16; }

struct SamplingTree;

struct GeometryKernels {
  Bounds (*bounds)(View<const float> points);

  /// Write the sort's items for points whose indices begin at `first_index`. Subsampling rounds as its
  /// definition says, in float; a search rounds in double, so that it never misses a neighbour.
  void (*subsampling_items)(View<const float> points, const Lattice& lattice, int64_t first_index,
                            uint64_t* items);
  void (*search_items)(View<const float> points, const Lattice& lattice, int64_t first_index,
                       uint64_t* items);

  /// Answers the sorted queries `[begin, end)`.
  void (*sweep)(const Sweep& sweep, int64_t begin, int64_t end);

  /// Compares each query with every support, and leaves in its row of `keys` the `count` lowest neighbour
  /// keys, ascending. There are that many finite supports, and `keys` is `scan_room(count)` wide.
  void (*scan)(std::span<const Point> queries, const PointSet& supports, int64_t count, View<uint64_t> keys);

  /// Fills `out` with samples, from the id `first` on. An id is a row of `points`, and the tree has enough.
  void (*take_farthest)(const SamplingTree& tree, View<const float> points, int32_t first, View<int32_t> out);
};

/// The kernels of the best instruction set that this machine has.
const GeometryKernels& geometry_kernels();

}  // namespace kpconv::cpu
