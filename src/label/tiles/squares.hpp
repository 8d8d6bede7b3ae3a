#pragma once

/// Grids of squares that are fixed in map coordinates.

#include <array>
#include <cfloat>
#include <cmath>
#include <span>
#include <vector>

#include "core/threads.hpp"
#include "label/scan.hpp"
#include "label/terrain/box.hpp"

namespace kpconv {

/// A square's place on its grid. Doubles, so that no coordinate overflows.
using Place = std::array<double, 2>;

inline Place place_of(double x, double y, double size) {
  return {std::floor(x / size), std::floor(y / size)};
}

struct GridSquare {
  Place place{};
  double size = 0;

  bool holds(double x, double y) const { return place_of(x, y, size) == place; }
  bool meets(const Box& box) const {
    return Box{place_of(box.low[0], box.low[1], size), place_of(box.high[0], box.high[1], size)}.holds(
        place[0], place[1]);
  }
  Box box() const {
    return {{place[0] * size, place[1] * size}, {(place[0] + 1) * size, (place[1] + 1) * size}};
  }
  /// Their places on the grid of half the size.
  Box quarters() const {
    const auto last = [](double first) { return first + 1 - first == 1 ? first + 1 : first; };
    return {{2 * place[0], 2 * place[1]}, {last(2 * place[0]), last(2 * place[1])}};
  }
};

struct SquareGrid {
  double size = 0;
  double margin = 0;    ///< How far beyond a square lie points that its labels depend on.
  double smallest = 0;  ///< No square is split below this size.
  /// A square with more raw points than this, its margin included, is split in four.
  int64_t max_points = 4'000'000;
  double reach = 0;  ///< How far beyond a square its labels depend on the lowest points, if they do.

  bool splits(const GridSquare& square) const {
    return std::isfinite(square.size) && square.size / 2 >= smallest;
  }
};

/// A piece of a scan that a network can take in one pass. Whatever its shape, it is called a tile.
struct Tile {
  GridSquare square;          ///< If it is one.
  std::vector<int32_t> rows;  ///< Of the scan, ascending: the tile's own points, and a square's margin.
  int64_t owned = 0;          ///< How many of a square's rows lie inside it.
};

constexpr Box all_places{{-DBL_MAX, -DBL_MAX}, {DBL_MAX, DBL_MAX}};

/// Hands each finite point among `rows`, or among all if that is null, to the squares among `places` that it
/// is in or near.
std::vector<Tile> distribute(const Threads& threads, const Scan& scan, const std::vector<int32_t>* rows,
                             double size, double margin, const Box& places = all_places);

}  // namespace kpconv
