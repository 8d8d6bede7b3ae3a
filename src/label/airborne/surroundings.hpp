#pragma once

/// A square's labels depend on the land far round it, but only through the lowest point of each cell of the
/// relief. A minimum is the same in whatever parts and order the points come.

#include "label/airborne/relief.hpp"
#include "label/terrain/local_frame.hpp"
#include "label/terrain/point_passes.hpp"

namespace kpconv::airborne {

/// For each cell with points that the tiles own, its centre and its lowest height: three values.
std::vector<double> lowest_cells(const Threads& threads, const Scan& scan, std::span<const Tile> tiles);

/// The lowest heights within `relief_reach` of a square.
class Surroundings {
 public:
  explicit Surroundings(const GridSquare& square);

  /// Takes rows of `lowest_cells`.
  void add(View<const double> cells);

  /// The land round `inner`, a box in the square or its margin, for which `points` stand.
  Raster<float> lowest_round(const Box& inner, const LocalFrame& frame, const PointPasses& points) const;

 private:
  LocalFrame frame_;
  Raster<double> lowest_;
};

}  // namespace kpconv::airborne
